-- imports: parts/descriptor
-- Adds to a staged value, which expires if its writer dies, and at last gives it to a plain or absent key.
-- KEYS: the staged key; at last also the key. ARGV: the type's length command, its command to add, the length
-- that the staged value should have by now, its TTL in milliseconds, then the words of any elements.
-- Returns {length, 1 if the key has the value}: a split key stays as it is. Nil if some of the value is lost.
local staged, key = KEYS[1], KEYS[2]
local length = redis.call(ARGV[1], staged)
if length ~= tonumber(ARGV[3]) then return nil end
for first = 5, #ARGV, 1000 do
  length = length + redis.call(ARGV[2], staged, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
if not key or descriptor(key) then
  redis.call('PEXPIRE', staged, ARGV[4])
  return {length, 0}
end
redis.call('PERSIST', staged)
redis.call('RENAME', staged, key)
return {length, 1}
