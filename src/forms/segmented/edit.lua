-- imports: forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: `set`, an index and an element; `insert`, a segment's id, BEFORE or
-- AFTER, the pivot and an element; or `remove`, a segment's id, the side to start from, a count and an element.
-- Does what the command has to do in the ends, and gives its number so far, and the next few segments that it
-- must turn to, if any. The id, or '', says that all segments up to that one are done; the far end's turn comes
-- only if no other lies beyond.
local list = open(1)
if not list then return outdated end
local step, middle = ARGV[2], list.last - list.first

local function undone(side)
  if middle == 0 then return nil end
  local count, done = redis.call('ZCARD', list.directory) - 1, redis.call('ZRANK', list.directory, ARGV[3])
  local found = side == 'LEFT' and page_at(list, side, done and done + 1 or 0, count - 1) or
                page_at(list, side, 0, (done or count) - 1)
  return #found > 0 and found
end

-- The number is the element's place in the middle, or -1 if the index is out of range.
if step == 'set' then
  local index, total, head = tonumber(ARGV[3]), length(list), redis.call('LLEN', list.LEFT)
  if index < 0 then index = index + total end
  if index < 0 or index >= total then return {-1} end
  local place = index - head
  if place >= 0 and place < middle then return {place, ranked(list, ranks(list, place, place + 1))} end
  local reply = redis.pcall('LSET', place < 0 and list.LEFT or list.RIGHT, place < 0 and index or place - middle,
                            ARGV[4])
  return is_error(reply) and reply or {0}
end

if step == 'insert' then
  for _, side in ipairs({'LEFT', 'RIGHT'}) do
    local between = side == 'RIGHT' and undone('LEFT')
    if between then return {-1, between} end
    local reply = redis.pcall('LINSERT', list[side], ARGV[4], ARGV[5], ARGV[6])
    if is_error(reply) then return reply end
    if reply > 0 then return {length(list)} end
  end
  return {-1}
end

local side, count = ARGV[4], tonumber(ARGV[5])
local sign = side == 'LEFT' and 1 or -1
local removed = redis.call('LREM', list[side], sign * count, ARGV[6])
if removed < count then
  local between = undone(side)
  if between then return {removed, between} end
  removed = removed + redis.call('LREM', list[opposite[side]], sign * (count - removed), ARGV[6])
end
end_if_empty(list)
return {removed}
