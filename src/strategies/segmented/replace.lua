-- One list, as in list.lua. Further ARGV: the new segments' deadline; then for each old segment its id, skip and
-- count, and what takes its place, as any number of `<id>=<count> `.
-- Compare-and-set: gives the list's length, or nil with nothing changed.
local list = open(1)
if not list then return outdated end
if now() >= tonumber(ARGV[2]) then return nil end
local successors, from, to, shifts = {}, math.huge, 0, false
for i = 3, #ARGV, 4 do
  local position = redis.call('ZSCORE', list.directory, ARGV[i])
  local place = position and position - list.first
  if not place or not is_same(segments(list, place, place + 1)[1], unpack(ARGV, i, i + 2)) then return nil end
  local size = 0
  for count in string.gmatch(ARGV[i + 3], '=(%d+)') do size = size + count end
  successors[ARGV[i]], shifts = ARGV[i + 3], shifts or size ~= tonumber(ARGV[i + 2])
  from, to = math.min(from, place), math.max(to, place + 1)
end

local position = list.first + from
for _, segment in ipairs(segments(list, from, shifts and list.last - list.first or to)) do
  local id = segment[1]
  if successors[id] then forget(list, id) end
  for new, count in string.gmatch(successors[id] or id .. '=' .. segment[3], '(%x+)=(%d+)') do
    redis.call('ZADD', list.directory, position, new)
    position = position + count
  end
end
if shifts then extend(list, 'RIGHT', position - list.last) end
local total = length(list)
end_if_empty(list)
return total
