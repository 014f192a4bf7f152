-- imports: parts/gate parts/undo
-- KEYS: as in gate.lua, then the part's undo list. ARGV: the ticket; the kind; '1' if the lock is taken already; '1' if a
-- full node is to refuse; then for each command the number of its words, the place among them of the first element
-- that it may change, their distance and their number, and the words: its name, and those after the key.
-- For a part of a string, the words end in the first and last byte that it may change, '1' if the part must exist, and
-- the blocks for a move's log, which are its one element.
-- Locks a part, and runs the commands on it. Answers {least length, 1 if it lost its last element, replies...}. With
-- nothing changed, it answers the ticket of another's lock as a status, or WRONGTYPE if the part is held or retired.
local undo, kind = KEYS[6], ARGV[2]
local move, state, ticket = gate_words()
if ticket ~= ARGV[1] then
  if ARGV[3] == '1' or state == 'held' then return {err = 'WRONGTYPE the part is held'} end
  if ticket then return {ok = ticket} end
  if state == 'open' and is_fence(kind) then return {err = 'WRONGTYPE the part is retired'} end
end
-- Redis judges a script by its first write, and these change nothing.
local verdict = ARGV[4] == '1' and redis.pcall('SET', KEYS[5], '', 'XX') or redis.pcall('DEL', KEYS[5])
if type(verdict) == 'table' then return verdict end
if not ticket then
  if state == 'open' then
    if redis.call('EXISTS', part) == 1 then redis.call('RENAME', part, aside) end
    put_fence(kind)
  end
  write_gate(move, state, ARGV[1])
end

local function note(record, names)
  redis.call('RPUSH', undo, cmsgpack.pack(record))
  if state ~= 'open' then redis.call('SADD', log, unpack(names)) end
end

local function on_bucket(first, last, names)
  if names[1] then note(remember(kind, aside, names), names) end
  local reply = redis.pcall(ARGV[first], aside, unpack(ARGV, first + 1, last))
  if ARGV[first] == 'HINCRBY' and type(reply) == 'number' then return redis.call('HGET', aside, names[1]) end
  return reply
end

-- Answers nil if the part is lost.
local function on_range(first, last, names)
  local from, to, exists = ARGV[last - 3], ARGV[last - 2], redis.call('GETRANGE', aside, 0, 1) == 'KF'
  if ARGV[last - 1] == '1' and not exists then return false end
  if names[1] then
    local old = exists and redis.call('GETRANGE', aside, from, to)
    note({names, old and old .. string.rep('\0', to - from + 1 - #old), from, kind}, names)
  end
  return redis.pcall(ARGV[first], aside, unpack(ARGV, first + 1, last - 4))
end

local length = kind == 'hash' and 'HLEN' or kind == 'set' and 'SCARD' or kind == 'zset' and 'ZCARD' or 'STRLEN'
local size = redis.call(length, aside)
local replies, at = {size, 0}, 5
while ARGV[at] do
  local last, names = at + 3 + ARGV[at], {}
  for i = 1, tonumber(ARGV[at + 3]) do names[i] = ARGV[at + 4 + ARGV[at + 1] + (i - 1) * ARGV[at + 2]] end
  replies[#replies + 1] = (kind == 'string' and on_range or on_bucket)(at + 4, last, names)
  if names[1] then
    local before = size
    size = redis.call(length, aside)
    if size == 0 and before > 0 then replies[1], replies[2] = 0, 1 end
  end
  at = last + 1
end
return replies
