-- One list, as in list.lua. Further ARGV: the indexes of LTRIM.
-- Trims the list in one step, without reading a segment, and gives the segments that it no longer has.
local list = open(1)
if not list then return outdated end
local dropped = {}

local function cut(side, count)
  if count == 0 then return end
  face(list, side)
  count = count - shorten(list[side], side, count)
  local middle = list.last - list.first
  local inner = math.min(count, middle)
  for _, segment in ipairs(segments_at(list, side, inner)) do
    local id, size, place = segment[1], segment[3], segment[4]
    if (side == 'LEFT' and place + size or middle - place) <= inner then
      forget(list, id)
      dropped[#dropped + 1] = segment
    elseif side == 'LEFT' then
      redis.call('ZADD', list.directory, list.first + inner, id)
      redis.call('HINCRBY', list.notes, id, inner - place)
    end
  end
  if inner > 0 then extend(list, side, -inner) end
  shorten(list[opposite[side]], side, count - inner)
end

local total = length(list)
local from, to = span(total, ARGV[2], ARGV[3])
cut('LEFT', from)
cut('RIGHT', total - to)
if from == to then end_if_empty(list) end
return dropped
