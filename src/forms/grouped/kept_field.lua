-- imports: parts/descriptor
-- KEYS: a hash. ARGV: a field, the time on this node until which that is known to be no grouped key.
-- Removes the field and answers 1 if it was there. Too late, it answers nil and changes nothing.
if now() > tonumber(ARGV[2]) then return nil end
if redis.call('TYPE', KEYS[1]).ok ~= 'hash' then return 0 end
return redis.call('HDEL', KEYS[1], ARGV[1])
