-- imports: parts/descriptor parts/sighting forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: how many elements, and KiB, to move at most, and the expiry last seen.
-- One step towards an ordinary list, which changes neither its elements nor their order. Gives the segments that
-- must first come back to the head; or else none, and how many elements the shorter end still has after it has
-- given some to the longer. At 0 the longer has taken the key's name, and the key has kept its expiry.
local list = open(1)
if not list then return outdated end

local function keep_whole()
  local time = now() + 1000
  redis.call('HSET', list.notes, 'LEFT', time, 'RIGHT', time)
end

if list.first < list.last then
  keep_whole()
  return {segments_at(list, 'LEFT', list.last - list.first)}
end

local head, tail = redis.call('LLEN', list.LEFT), redis.call('LLEN', list.RIGHT)
local short = head < tail and 'LEFT' or 'RIGHT'
local long, size = opposite[short], math.min(head, tail)
local most, count, bytes = tonumber(ARGV[2]), 0, 0
while count < math.min(size, most) and bytes < 1024 * most do
  count, bytes = count + 1, bytes + #redis.call('LMOVE', list[short], list[long], long, short)
end
if count < size then
  keep_whole()
  return {{}, size - count}
end

-- Within its last lease, the real TTL may be later than the expiry in the descriptor.
local expiry = expiry_of(list.key, ARGV[3])
if expiry ~= 'none' and expiry - now() <= 1000 then
  expiry = string.match(descriptor(list.key), ' expires=(%d+)') or expiry
end
redis.call('UNLINK', list.directory, list.notes)
if head + tail == 0 then
  redis.call('UNLINK', list.key)
else
  take_name(list[long], list.key, expiry)
end
return {{}, 0}
