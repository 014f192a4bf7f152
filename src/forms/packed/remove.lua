-- KEYS: the stand-in, a key, its bucket. ARGV: its field, then DEL or UNLINK.
-- Removes both forms, and answers whether there was one.
return math.max(redis.call('HDEL', KEYS[3], ARGV[1]), redis.call(ARGV[2], KEYS[2]))
