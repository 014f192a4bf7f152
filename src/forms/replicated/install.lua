-- KEYS: the token, the copy. ARGV: the token's value; the milliseconds from the token's expiry to the copy's,
-- which may be negative; a DUMP.
-- Installs the copy only if the token remains, and says whether it did. The copy's life is counted from when
-- the token was taken, so a refill that stalls cannot lengthen it.
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
local expires = redis.call('PEXPIRETIME', KEYS[1]) + tonumber(ARGV[2])
redis.call('RESTORE', KEYS[2], string.format('%.0f', expires), ARGV[3], 'REPLACE', 'ABSTTL')
redis.call('DEL', KEYS[1])
return 1
