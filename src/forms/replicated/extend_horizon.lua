-- KEYS: the horizon. ARGV: milliseconds.
-- The horizon then lasts at least that long; it is never brought forward.
if redis.call('PTTL', KEYS[1]) < tonumber(ARGV[1]) then redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end
return 1
