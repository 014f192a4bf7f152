-- Gives up a lock, unless it has expired and is someone else's by now.
-- KEYS: the lock. ARGV: the owner's token.
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end
return 1
