-- Renews a lock or gives it up, unless it has expired and may be someone else's by now.
-- KEYS: the lock. ARGV: the owner's token; how many milliseconds the lock is to last from now, which may be 0.
-- Returns 1 if the owner has had the lock all along, and otherwise 0.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('PEXPIRE', KEYS[1], ARGV[2])
