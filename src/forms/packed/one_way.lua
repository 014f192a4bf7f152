-- KEYS[1] is the stand-in.
-- Whether a plain key must stay plain. Where no script lists its slot, SCAN would miss one that goes back and forth.
-- A negative permit says that of all slots. The number is `many_names` of slots.cpp.
local function is_one_way(permit)
  if tonumber(permit) < 0 or redis.pcall('EXISTS', KEYS[1] .. ':one-way') == 1 then return true end
  local slot = redis.pcall('CLUSTER', 'KEYSLOT', KEYS[1])
  local names = type(slot) == 'number' and redis.pcall('CLUSTER', 'COUNTKEYSINSLOT', slot)
  return type(names) == 'number' and names > 20000
end
