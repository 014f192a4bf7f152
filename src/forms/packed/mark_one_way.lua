-- KEYS: a slot's stand-in with `:one-way` after it. The slot stays one-way even if it shrinks under a SCAN.
return redis.call('SET', KEYS[1], '', 'EX', 24 * 3600)
