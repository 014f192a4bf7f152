-- imports: forms/segmented/directory
-- Changes to any number of the directory's entries, a page at a time.
-- What is left to do stands in the notes as the job, after the length that the middle will have. Until it is
-- done, only pushes and finish.lua get at the list, so the change counts as made at once.
local function leave(list, job)
  list.job = job
  if job then redis.call('HSET', list.notes, 'job', job) else redis.call('HDEL', list.notes, 'job') end
end

-- Takes elements from one side of the middle, notes the ids of segments that go, and gives how many are left to take.
local function drop(list, side, count, dropped)
  if count == 0 then return 0 end
  local found, done = segments_at(list, side, count), 0
  if #found == 0 then return 0 end
  for i = 1, #found do
    local id, _, size = unpack(found[side == 'LEFT' and i or #found + 1 - i])
    local taken = math.min(size, count - done)
    if taken == size then
      forget(list, id)
      dropped[#dropped + 1] = id
    elseif side == 'LEFT' then
      redis.call('ZADD', list.directory, list.first + count, id)
      redis.call('HINCRBY', list.notes, id, taken)
    end
    done = done + taken
  end
  extend(list, side, -done)
  return count - done
end

-- Takes so many elements from each side of the middle. Gives the ids of the segments that have gone so far.
local function trim(list, left, right)
  local dropped = {}
  left = drop(list, 'LEFT', left, dropped)
  right = drop(list, 'RIGHT', right, dropped)
  local middle = list.last - list.first - left - right
  if list.job or left + right > 0 then leave(list, left + right > 0 and string.format('%d trim %d %d', middle, left, right)) end
  return dropped
end

-- Shifts the entries from one rank to another, the foremost first so that no rank changes. Then it lays the
-- segments of `run`, as `<id>=<count> `, from `position` on.
local function shift(list, middle, first, last, by, position, run)
  local from, to = first, last
  if by > 0 then
    from = math.max(first, last - page + 1)
    last = from - 1
  else
    to = math.min(last, first + page - 1)
    first = to + 1
  end
  local entries = from <= to and redis.call('ZRANGE', list.directory, from, to, 'WITHSCORES') or {}
  for i = 1, #entries, 2 do redis.call('ZADD', list.directory, entries[i + 1] + by, entries[i]) end
  if first <= last then
    return leave(list, string.format('%d shift %d %d %d %d %s', middle, first, last, by, position, run))
  end
  for id, count in string.gmatch(run, '(%x+)=(%d+)') do
    redis.call('ZADD', list.directory, position, id)
    position = position + count
  end
  leave(list, nil)
end
