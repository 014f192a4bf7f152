-- What this node holds of the numbered databases; see database.hpp.
local function slot_of_database(number) return number * 10125 % 16384 end

-- The number of its keys. Nil if it has some and the slot over `most` names, or if the node will not say.
local function keys_of_database(number, most)
  local slot = slot_of_database(number)
  local function own_among(limit)
    local names, own = redis.pcall('CLUSTER', 'GETKEYSINSLOT', slot, limit), 0
    for _, name in ipairs(names) do own = own + (string.sub(name, 1, 10) == 'keyfan:db:' and 1 or 0) end
    return not names.err and own or nil
  end
  local count = redis.pcall('CLUSTER', 'COUNTKEYSINSLOT', slot)
  if count == 0 then return 0 end
  if type(count) ~= 'number' or count > most and own_among(most) ~= 0 then return nil end
  return own_among(count)
end

local function may_hold_databases()
  for number = 1, 255 do
    if keys_of_database(number, 100) ~= 0 then return true end
  end
  return false
end
