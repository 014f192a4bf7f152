-- imports: parts/descriptor parts/gate
-- Removes the member of an SMOVE from its source, but only in time.
-- KEYS: a plain set or a bucket, or while its set moves the first four of gate.lua. ARGV: a deadline; the member.
-- Returns how many members are left there. Nothing has changed after nil, for a missed deadline, or WRONGTYPE.
if now() >= tonumber(ARGV[1]) then return nil end
local state = gate and select(2, read_gate())
if state == 'held' then return {err = 'WRONGTYPE the part is held'} end
if state == 'logging' then part = aside end
local before = redis.pcall('SCARD', part)
if type(before) == 'table' then return before end
if state == 'logging' then redis.call('SADD', log, ARGV[2]) end
return before - redis.call('SREM', part, ARGV[2])
