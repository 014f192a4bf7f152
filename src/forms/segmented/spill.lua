-- imports: parts/descriptor forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: the side; then `read` and a segment's most elements and bytes, or
-- `commit`, the new segments' deadline, and the id, count and digest of each.
-- `read` gives the digests and elements of some full segments from that end's inner side, innermost first; the
-- end keeps a segment's worth. `commit` moves them to the directory for as long as the end still has those very
-- elements there, and gives how many it moved.
local list = open(1)
if not list then return outdated end
local side = ARGV[2]
local key = list[side]

local function inner(skipped, count)
  if side == 'RIGHT' then return redis.call('LRANGE', key, skipped, skipped + count - 1) end
  return redis.call('LRANGE', key, -skipped - count, -skipped - 1)
end
local function digest(elements) return redis.sha1hex(cmsgpack.pack(elements)) end
local is_wanted = now() < tonumber(redis.call('HGET', list.notes, side) or 0)

if ARGV[3] == 'commit' then
  if is_wanted or now() >= tonumber(ARGV[4]) then return 0 end
  local moved = 0
  for i = 5, #ARGV, 3 do
    local count = tonumber(ARGV[i + 1])
    if digest(inner(0, count)) ~= ARGV[i + 2] then break end
    redis.call('ZADD', list.directory, side == 'LEFT' and list.first - count or list.last, ARGV[i])
    extend(list, side, count)
    shorten(key, opposite[side], count)
    moved = moved + 1
  end
  return moved
end

local most, most_bytes, size = tonumber(ARGV[4]), tonumber(ARGV[5]), redis.call('LLEN', key)
-- The elements and bytes of the next segment, if it is full and leaves as many behind.
local function measure(skipped)
  local count, bytes = 0, 0
  while true do
    local some = inner(skipped + count, 16)
    if #some == 0 then return nil end
    for i = 1, #some do
      count, bytes = count + 1, bytes + #some[side == 'RIGHT' and i or #some + 1 - i]
      if skipped + 2 * count > size then return nil end
      if count == most or bytes >= most_bytes then return count, bytes end
    end
  end
end

local pieces, taken, weight = {}, 0, 0
while not is_wanted and #pieces < 64 and taken < 4000 and weight < 4 * most_bytes do
  local count, bytes = measure(taken)
  if not count then break end
  local elements = inner(taken, count)
  pieces[#pieces + 1] = {digest(elements), elements}
  taken, weight = taken + count, weight + bytes
end
return pieces
