-- imports: parts/descriptor forms/segmented/list forms/segmented/directory forms/segmented/jobs
-- One list, as in list.lua. Further ARGV: the new segments' deadline; then for each old segment its id, its skip
-- and count or '' for any, and what takes its place, as any number of `<id>=<count> `. The old ones lie within a page.
-- Compare-and-set: gives 1 if that left a job, and the list's length; or nil with nothing changed.
local list = open(1)
if not list then return outdated end
if now() >= tonumber(ARGV[2]) then return nil end
-- A new segment in the list's own slot has waited for no replica, so a failover may have taken it.
local home = tonumber(string.match(ARGV[1], '^.-/.-/.-/(%d+)'))
local function is_lost(id)
  local name = string.gsub(list.directory, '%x+:%d+$', id .. ':0')
  return tonumber(string.sub(id, -4), 16) % 16384 == home and redis.call('EXISTS', name) == 0
end
local successors, first, last, growth = {}, math.huge, 0, 0
for i = 3, #ARGV, 4 do
  local rank = redis.call('ZRANK', list.directory, ARGV[i])
  local old = rank and ranked(list, rank, rank)[1]
  if not old or (ARGV[i + 1] ~= '' and not is_same(old, unpack(ARGV, i, i + 2))) then return nil end
  for id, count in string.gmatch(ARGV[i + 3], '(%x+)=(%d+)') do
    if is_lost(id) then return nil end
    growth = growth + count
  end
  successors[ARGV[i]], growth = ARGV[i + 3], growth - old[3]
  first, last = math.min(first, rank), math.max(last, rank)
end
local total, middle = length(list) + growth, list.last - list.first + growth
if total == 0 then
  end_list(list)
  return {0, 0}
end

-- The changed run waits beyond `end`, where the janitor still finds it, while the fewer other entries make way.
local beyond = redis.call('ZCARD', list.directory) - 1 - last
local olds, run = ranked(list, first, last), {}
for i, old in ipairs(olds) do
  if successors[old[1]] then forget(list, old[1]) end
  run[i] = successors[old[1]] or old[1] .. '=' .. old[3] .. ' '
  for id in string.gmatch(run[i], '(%x+)=') do redis.call('ZADD', list.directory, '+inf', id) end
end
local position = list.first + olds[1][4]
if growth ~= 0 and first < beyond then
  shift(list, middle, 0, first - 1, -growth, position - growth, table.concat(run))
else
  shift(list, middle, first, growth == 0 and -1 or first + beyond - 1, growth, position, table.concat(run))
end
return {list.job and 1 or 0, total}
