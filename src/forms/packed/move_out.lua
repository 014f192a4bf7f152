-- imports: forms/packed/open
-- KEYS: the stand-in, a key, its bucket. ARGV: as for open.lua, which has just run on that one key.
-- Leaves the key plain, and answers 1 if it was packed.
return redis.call('HDEL', KEYS[3], ARGV[2])
