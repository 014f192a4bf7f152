-- KEYS: an unused name. ARGV: a stream command on that name.
-- Gives the command's error on a key that is no stream, and leaves nothing behind.
redis.call('SET', KEYS[1], 1)
local reply = redis.pcall(unpack(ARGV))
redis.call('DEL', KEYS[1])
return reply
