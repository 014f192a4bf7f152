-- Changes one entry of the index: `1 <phase> <deadline> <kind> <rule> <start> <parts> <key>`.
-- KEYS: the shard's entries and its schedule.
-- ARGV: the step, the id, a deadline, the delay until the entry is due, then for
-- `cover` the parts, and for `enter` and `fence` the parts, `<kind> <rule> <start>` and the key.
-- Gives 1 if the step took effect. A phase never goes back, an entry's parts never shrink, and an entry of
-- another format is never changed.
local step, id, given, delay = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local time = redis.call('TIME')
local function from_now(millis)
  return string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000) + millis)
end

local function union(some, others)
  local ranges, texts, merged = {}, {}, {}
  for first, last in string.gmatch(some .. ',' .. others, '(%d+)%-?(%d*)') do
    ranges[#ranges + 1] = {tonumber(first), tonumber(last) or tonumber(first)}
  end
  table.sort(ranges, function(a, b) return a[1] < b[1] end)
  for _, range in ipairs(ranges) do
    local previous = merged[#merged]
    if previous and range[1] <= previous[2] + 1 then
      previous[2] = math.max(previous[2], range[2])
    else
      merged[#merged + 1] = range
    end
  end
  for i, range in ipairs(merged) do
    texts[i] = range[1] == range[2] and range[1] or range[1] .. '-' .. range[2]
  end
  return #texts > 0 and table.concat(texts, ',') or '-'
end

local stored = redis.call('HGET', KEYS[1], id)
local phase, deadline, place, parts, key
if stored then
  phase, deadline, place, parts, key = string.match(stored, '^1 (%l+) (%d+) (%l+ %d+ %d+) ([%d,-]+) (.*)$')
  if not phase or step == 'enter' then return 0 end
elseif step == 'enter' or step == 'fence' then
  phase, deadline, parts, place, key = 'live', given, ARGV[5], ARGV[6], ARGV[7]
else
  return 0
end

if step == 'drop' then
  if phase ~= 'fenced' or deadline ~= given then return 0 end
  redis.call('HDEL', KEYS[1], id)
  redis.call('ZREM', KEYS[2], id)
  return 1
elseif step == 'fence' then
  phase, deadline, parts = 'fenced', from_now(delay), union(parts, ARGV[5])
elseif phase ~= 'live' then
  return 0
elseif step == 'renew' then
  if tonumber(given) > tonumber(deadline) then deadline = given end
elseif step == 'adopted' then
  deadline = given
elseif step == 'cover' then
  parts = union(parts, ARGV[5])
elseif step == 'condemn' then
  if deadline ~= given then return 0 end
  phase = 'condemned'
end

redis.call('HSET', KEYS[1], id, table.concat({1, phase, deadline, place, parts, key}, ' '))
if step ~= 'cover' then redis.call('ZADD', KEYS[2], from_now(delay), id) end
return 1
