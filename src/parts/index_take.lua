-- Takes entries of the index that are due, and puts them off so that no other janitor takes them too.
-- KEYS: the shard's entries and its schedule.
-- ARGV: how many at most, how many milliseconds early, and by how many more to put them off.
-- Gives the time, the shard's size, how many it took, and the id and text of each that has an entry.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local horizon = now + ARGV[2]
local ids = redis.call('ZRANGE', KEYS[2], '-inf', string.format('%.0f', horizon), 'BYSCORE', 'LIMIT', 0, ARGV[1])
local size = redis.call('ZCARD', KEYS[2])
local entries, words, due = {}, {}, string.format('%.0f', horizon + ARGV[3])
for i, entry in ipairs(ids[1] and redis.call('HMGET', KEYS[1], unpack(ids)) or {}) do
  if entry then
    words[#words + 1] = due
    words[#words + 1] = ids[i]
    entries[#entries + 1] = {ids[i], entry}
  else
    redis.call('ZREM', KEYS[2], ids[i])
  end
end
if words[1] then redis.call('ZADD', KEYS[2], unpack(words)) end
return {now, size, #ids, entries}
