-- KEYS: the key. ARGV: the expiry that it was seen to have; the new one.
-- Compare-and-set on a plain string's expiry. Says whether it was set.
if redis.call('TYPE', KEYS[1]).ok ~= 'string' then return 0 end
if redis.call('PEXPIRETIME', KEYS[1]) ~= tonumber(ARGV[1]) then return 0 end
return redis.call('PEXPIREAT', KEYS[1], ARGV[2])
