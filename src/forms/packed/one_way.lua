-- KEYS[1] is the stand-in.
-- Whether a plain key must stay plain. Where no script lists its slot, SCAN would miss one that goes back and forth.
-- A negative permit says that of all slots, and mark_one_way.lua of one.
local function is_one_way(permit)
  return tonumber(permit) < 0 or redis.pcall('EXISTS', KEYS[1] .. ':one-way') == 1
end
