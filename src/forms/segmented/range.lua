-- imports: forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: the indexes of LRANGE.
-- Gives, as of one moment, the range's elements in the head, an outline of its segments, its elements in the
-- tail, and its bounds counted from the start of the middle.
local list = open(1)
if not list then return outdated end
local head, middle = redis.call('LLEN', list.LEFT), list.last - list.first
local from, to = span(length(list), ARGV[2], ARGV[3])

local function read(key, start)
  local first, last = math.max(from - start, 0), to - start - 1
  return first <= last and redis.call('LRANGE', key, first, last) or {}
end
return {read(list.LEFT, 0), outline(list, ranks(list, from - head, to - head)),
        read(list.RIGHT, head + middle), from - head, to - head}
