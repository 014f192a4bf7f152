-- imports: parts/gate parts/undo
-- KEYS: as in gate.lua, then the part's undo list. ARGV: the ticket; the kind; '1' if the lock is taken already; '1' if a
-- full node is to refuse; then for each command the number of its words, the place among them of the first element
-- that it may change, their distance and their number, and the words: its name, and those after the key.
-- Locks a bucket, and runs the commands on it. Answers {least length, 1 if it lost its last element, replies...}. With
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

local length = kind == 'hash' and 'HLEN' or kind == 'set' and 'SCARD' or 'ZCARD'
local size = redis.call(length, aside)
local replies, at = {size, 0}, 5
while ARGV[at] do
  local last, names = at + 3 + ARGV[at], {}
  for i = 1, tonumber(ARGV[at + 3]) do names[i] = ARGV[at + 4 + ARGV[at + 1] + (i - 1) * ARGV[at + 2]] end
  if names[1] then
    redis.call('RPUSH', undo, cmsgpack.pack(remember(kind, aside, names)))
    if state ~= 'open' then redis.call('SADD', log, unpack(names)) end
  end
  local reply = redis.pcall(ARGV[at + 4], aside, unpack(ARGV, at + 5, last))
  if ARGV[at + 4] == 'HINCRBY' and type(reply) == 'number' then reply = redis.call('HGET', aside, names[1]) end
  replies[#replies + 1] = reply
  if names[1] then
    local before = size
    size = redis.call(length, aside)
    if size == 0 and before > 0 then replies[1], replies[2] = 0, 1 end
  end
  at = last + 1
end
return replies
