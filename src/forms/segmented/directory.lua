-- imports: forms/segmented/list parts/endings
-- Functions for scripts that read or change a list's segments.
local opposite = {LEFT = 'RIGHT', RIGHT = 'LEFT'}

-- No script handles more than a few pages of the directory.
local page = 256

-- The segments from one rank to another, each as its id, how many elements to skip at its start, how many then
-- count, and the place of the first of those in the middle.
local function ranked(list, first, last)
  local found = {}
  local entries = first <= last and redis.call('ZRANGE', list.directory, first, last + 1, 'WITHSCORES') or {}
  for i = 1, #entries - 2, 2 do
    local id, position = entries[i], entries[i + 1]
    local skip = tonumber(redis.call('HGET', list.notes, id) or 0)
    found[#found + 1] = {id, skip, entries[i + 3] - position, position - list.first}
  end
  return found
end

-- The ranks of the first and last segment that hold the middle's elements from `from` up to `to`.
local function ranks(list, from, to)
  from, to = list.first + math.max(from, 0), math.min(list.first + to, list.last)
  if from >= to then return 0, -1 end
  return redis.call('ZCOUNT', list.directory, '-inf', from) - 1,
         redis.call('ZCOUNT', list.directory, '-inf', to - 1) - 1
end

-- The same for the middle's `count` elements nearest to one end.
local function ranks_at(list, side, count)
  local middle = list.last - list.first
  if side == 'LEFT' then return ranks(list, 0, count) end
  return ranks(list, middle - count, middle)
end

-- Of the segments between two ranks, the page nearest to one end.
local function page_at(list, side, first, last)
  if side == 'LEFT' then return ranked(list, first, math.min(last, first + page - 1)) end
  return ranked(list, math.max(first, last - page + 1), last)
end

local function segments_at(list, side, count) return page_at(list, side, ranks_at(list, side, count)) end

-- Their first page, and the last of them. between.lua gives any others.
local function outline(list, first, last)
  local found = page_at(list, 'LEFT', first, last)
  if last >= first + page then found[#found + 1] = ranked(list, last, last)[1] end
  return found
end

local function is_same(segment, id, skip, count)
  return segment and segment[1] == id and segment[2] == tonumber(skip) and segment[3] == tonumber(count)
end

local function forget(list, id)
  redis.call('ZREM', list.directory, id)
  redis.call('HDEL', list.notes, id)
end

-- Notes that the middle has grown at one end, or shrunk. The segments' own entries are the caller's.
local function extend(list, side, count)
  if side == 'LEFT' then list.first = list.first - count else list.last = list.last + count end
  redis.call('ZADD', list.directory, list.last, 'end')
end

-- Removes up to `count` elements from one side of an end, and gives how many.
local function shorten(key, side, count)
  count = math.min(count, redis.call('LLEN', key))
  if count > 0 then redis.call('LTRIM', key, side == 'LEFT' and count or 0, side == 'LEFT' and -1 or -count - 1) end
  return count
end

-- Before elements are taken from `side`: if the other end holds the whole list, the two change places. So an
-- end's inner side stays still, and segments can be cut from it under traffic.
local function face(list, side)
  local near, far = list[side], list[opposite[side]]
  if list.first == list.last and redis.call('EXISTS', near) == 0 and redis.call('EXISTS', far) == 1 then
    redis.call('RENAME', far, near)
  end
end

local function end_list(list)
  redis.call('UNLINK', list.LEFT, list.RIGHT, list.directory, list.notes)
  if #KEYS % 5 == 2 then end_quietly(list.key, list.notes, KEYS[#KEYS]) else redis.call('UNLINK', list.key) end
end

local function end_if_empty(list)
  if list.directory and length(list) == 0 then end_list(list) end
end

-- The indexes of LRANGE and LTRIM, as the first element and the one after the last.
local function span(total, from, to)
  from, to = tonumber(from), tonumber(to)
  from = math.min(math.max(from < 0 and from + total or from, 0), total)
  return from, math.max(math.min((to < 0 and to + total or to) + 1, total), from)
end
