-- imports: forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: the side to start from, an element, how many matches are wanted and
-- how many elements to look at.
-- Gives, as of one moment, the matches in the near end, an outline of the segments still to search, the
-- matches in the far end, the head's length and the list's. Matches are indexes in the list.
local list = open(1)
if not list then return outdated end
local side, wanted, reach = ARGV[2], tonumber(ARGV[4]), tonumber(ARGV[5])
local head, middle = redis.call('LLEN', list.LEFT), list.last - list.first

local function search(which)
  if wanted <= 0 or reach <= 0 then return {} end
  local found = redis.call('LPOS', list[which], ARGV[3], 'RANK', side == 'LEFT' and 1 or -1, 'COUNT', wanted,
                           'MAXLEN', reach)
  for i, index in ipairs(found) do found[i] = which == 'LEFT' and index or head + middle + index end
  wanted, reach = wanted - #found, reach - redis.call('LLEN', list[which])
  return found
end

local near = search(side)
local between = wanted > 0 and outline(list, ranks_at(list, side, reach)) or {}
reach = reach - middle
return {near, between, search(opposite[side]), head, length(list)}
