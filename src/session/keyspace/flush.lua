-- imports: rules/database
-- KEYS: on its node, the record and its slot's never-key. ARGV: FLUSHALL or FLUSHDB, and its option.
-- Flushes this node but for the record, in one step, so that no crash can leave split keys without their rule.
-- Answers nil, with nothing changed, where FLUSHDB might take a numbered database too.
if string.lower(ARGV[1]) == 'flushdb' and may_hold_databases() then return nil end
local record = KEYS[1] and redis.call('GET', KEYS[1])
local reply = redis.pcall(unpack(ARGV))
if record then redis.call('SET', KEYS[1], record) end
return reply
