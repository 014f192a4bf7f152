-- imports: parts/gate
-- KEYS: the first four of gate.lua. ARGV: a count, that many elements, a command's name, its words after the key.
-- Runs the command wherever the part's data lies, and logs the elements if a move is copying it. Answers
-- WRONGTYPE, as a fence does, while writes are held: after the commit even a read here would be stale.
local _, state = read_gate()
if state == 'held' then return {err = 'WRONGTYPE the part is held'} end
local key, count = state == 'logging' and aside or part, tonumber(ARGV[1])
local name = ARGV[count + 2]
-- The command goes first, so that a full Redis judges it and not the log.
local reply = redis.pcall(name, key, unpack(ARGV, count + 3))
if type(reply) == 'table' and reply.err then return reply end
if state == 'logging' and count > 0 then redis.call('SADD', log, unpack(ARGV, 2, count + 1)) end
-- SPOP, always with a count, learns its elements only as it runs.
if state == 'logging' and name == 'SPOP' and #reply > 0 then redis.call('SADD', log, unpack(reply)) end
if string.upper(name) == 'HINCRBY' then return redis.call('HGET', key, ARGV[count + 3]) end
return reply
