-- KEYS: none. ARGV: a number of names. Answers 1 if a slot of this node has more.
local most, left = tonumber(ARGV[1]), redis.pcall('DBSIZE')
if type(left) ~= 'number' then left = math.huge end
for slot = 0, 16383 do
  if left <= most then break end
  local count = redis.pcall('CLUSTER', 'COUNTKEYSINSLOT', slot)
  if type(count) == 'number' then
    if count > most then return 1 end
    left = left - count
  end
end
return 0
