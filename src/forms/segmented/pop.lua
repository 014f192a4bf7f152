-- imports: forms/segmented/list forms/segmented/directory
-- Lists of any form, as in list.lua. Further ARGV: the side, the count, and '' to pop from the first list that
-- exists, or else the side of the second list to which one element of the first moves.
-- Gives the list's number and the elements; or its number, none, and the segments that must first come back to
-- that end; or nil if there is no list. All elements are taken in one step.
local lists = {}
for n = 1, (#KEYS - 1) / 5 do
  lists[n] = open(n)
  if not lists[n] then return outdated end
end
local side, count, to = ARGV[#lists + 1], tonumber(ARGV[#lists + 2]), ARGV[#lists + 3]
local name = side == 'LEFT' and 'LPOP' or 'RPOP'

for n = 1, to == '' and #lists or 1 do
  local list = lists[n]
  face(list, side)
  local near = redis.pcall('LLEN', list[side])
  if is_error(near) then return near end
  if near < count and list.first < list.last then return {n, {}, segments_at(list, side, count - near)} end
  if near > 0 then
    local taken
    if to == '' then
      taken = redis.call(name, list[side], count)
      local more = near < count and redis.call(name, list[opposite[side]], count - near)
      for _, element in ipairs(more or {}) do taken[#taken + 1] = element end
    else
      taken = {redis.pcall('LMOVE', list[side], lists[2][to], side, to)}
      if is_error(taken[1]) then return taken[1] end
    end
    if near <= count then end_if_empty(list) end
    return {n, taken}
  end
  end_if_empty(list)
end
return nil
