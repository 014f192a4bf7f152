-- KEYS: the stand-in, a key, its bucket. ARGV: its field.
-- GET, of whichever form the key has.
return redis.pcall('GET', KEYS[2]) or redis.call('HGET', KEYS[3], ARGV[1])
