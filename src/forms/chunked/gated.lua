-- imports: parts/gate
-- KEYS: the first four of gate.lua. ARGV: the blocks that it may change or '', a command's name, its words after the key.
-- As marked.lua, for a part of a string that is moving: runs the command wherever the part's data lies, and logs the
-- blocks. Answers WRONGTYPE, as a fence does, while the part is held.
local _, state = read_gate()
if state == 'held' then return {err = 'WRONGTYPE the part is held'} end
local key = state == 'logging' and aside or part
if redis.call('GETRANGE', key, 0, 1) ~= 'KF' then return false end
-- The command goes first, so that a full Redis judges it and not the log.
local reply = redis.call(ARGV[2], key, unpack(ARGV, 3))
if state == 'logging' and ARGV[1] ~= '' then redis.call('SADD', log, ARGV[1]) end
return reply
