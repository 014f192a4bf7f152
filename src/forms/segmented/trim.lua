-- imports: forms/segmented/list forms/segmented/cut
-- One list, as in list.lua. Further ARGV: the indexes of LTRIM.
-- Trims the list without reading a segment. Gives 1 if that left a job, and the ids of segments that have gone;
-- of a list that ends, only a page, and the janitor frees the others.
local list = open(1)
if not list then return outdated end
local total, middle = length(list), list.last - list.first
local from, to = span(total, ARGV[2], ARGV[3])
if from == to then
  local dropped = segments_at(list, 'LEFT', middle)
  for i, segment in ipairs(dropped) do dropped[i] = segment[1] end
  end_list(list)
  return {0, dropped}
end

local dropped = keep(list, total, from, to)
return {list.job and 1 or 0, dropped}
