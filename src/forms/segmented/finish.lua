-- imports: forms/segmented/list forms/segmented/jobs
-- One list, as in list.lua.
-- Does the next page of its job, if it has one. Gives 1 if more is left, and the ids of segments that have gone.
local list = open(1, true)
if not list or not list.job then return {0, {}} end
local dropped = {}
local left, right = string.match(list.job, '^%d+ trim (%d+) (%d+)$')
if left then
  dropped = trim(list, tonumber(left), tonumber(right))
else
  local middle, first, last, by, position, run = string.match(list.job, '^(%d+) shift (%S+) (%S+) (%S+) (%S+) (.*)$')
  shift(list, tonumber(middle), tonumber(first), tonumber(last), tonumber(by), tonumber(position), run)
end
return {list.job and 1 or 0, dropped}
