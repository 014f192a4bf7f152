-- imports: parts/descriptor
-- Functions for scripts on lists.
-- KEYS: for each list its key, head, tail, directory and notes; then the slot's never-key; then its endings, if
-- a list's end is awaited.
-- ARGV: first, for each list, the layout that its descriptor must have, or '' if it must have none.
local outdated = {err = 'KEYFAN outdated'}

-- A list's shape changes in place, and no script depends on it.
local function unshaped(layout) return string.match(layout, '^.*/') end

-- List number `n`, with its ends as LEFT and RIGHT, and segments from position `first` up to `last`. Any other
-- key is both of its own ends. Nothing if the key is not as expected, is dying or has expired; nor,
-- unless `despite_job`, while its directory is halfway through a job of jobs.lua.
local function open(n, despite_job)
  local key = KEYS[5 * n - 4]
  local text = descriptor(key)
  local list = {key = key, LEFT = key, RIGHT = key, first = 0, last = 0}
  if not text then return ARGV[n] == '' and list end
  local state, layout = string.match(text, '^[12] (%l+) (%S+)')
  if not layout or unshaped(layout) ~= unshaped(ARGV[n]) or (state ~= 'stable' and state ~= 'moving') then return nil end
  local expires = string.match(text, ' expires=(%d+)')
  if expires and tonumber(expires) <= now() then
    local ttl = redis.call('PTTL', key)
    if ttl >= 0 and ttl <= 1000 then return nil end
  end
  if string.sub(layout, 1, 5) ~= 'list/' then return list end
  list.LEFT, list.RIGHT, list.directory, list.notes = unpack(KEYS, 5 * n - 3, 5 * n)
  list.job = redis.call('HGET', list.notes, 'job')
  if list.job and not despite_job then return nil end
  list.last = tonumber(redis.call('ZSCORE', list.directory, 'end') or 0)
  list.first = tonumber(redis.call('ZRANGE', list.directory, 0, 0, 'WITHSCORES')[2] or 0)
  return list
end

local function length(list)
  local middle = list.job and string.match(list.job, '^%d+') or list.last - list.first
  return redis.call('LLEN', list.LEFT) + middle + redis.call('LLEN', list.RIGHT)
end

local function is_error(reply) return type(reply) == 'table' and reply.err end

-- Pushes ARGV from `from` on. Gives an error, which only the first batch can meet, or nothing.
local function push(name, key, from)
  for i = from, #ARGV, 1000 do
    local reply = redis.pcall(name, key, unpack(ARGV, i, math.min(i + 999, #ARGV)))
    if is_error(reply) then return reply end
  end
end
