-- KEYS: the record, its slot's never-key. ARGV: FLUSHALL or FLUSHDB, and its option.
-- Flushes this node but for the record, in one step, so that no crash can leave split keys without their rule.
local record = redis.call('GET', KEYS[1])
local reply = redis.pcall(unpack(ARGV))
if record then redis.call('SET', KEYS[1], record) end
return reply
