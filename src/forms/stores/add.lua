-- KEYS: a copy. ARGV: its type's length command, its command to add, the length that it should have by now, its TTL in
-- milliseconds, then the words of any elements.
-- Gives the new length, or nil if some of the copy is lost.
if redis.call(ARGV[1], KEYS[1]) ~= tonumber(ARGV[3]) then return nil end
for first = 5, #ARGV, 1000 do
  redis.call(ARGV[2], KEYS[1], unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
redis.call('PEXPIRE', KEYS[1], ARGV[4])
return redis.call(ARGV[1], KEYS[1])
