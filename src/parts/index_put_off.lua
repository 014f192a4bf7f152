-- Sets when live entries of the index are next due.
-- KEYS: the shard's entries and its schedule. ARGV: the delay in milliseconds, then the ids.
local time = redis.call('TIME')
local due, words = string.format('%.0f', time[1] * 1000 + math.floor(time[2] / 1000) + ARGV[1]), {}
for i, entry in ipairs(redis.call('HMGET', KEYS[1], unpack(ARGV, 2))) do
  if entry and string.sub(entry, 1, 7) == '1 live ' then
    words[#words + 1] = due
    words[#words + 1] = ARGV[i + 1]
  end
end
return words[1] and redis.call('ZADD', KEYS[2], unpack(words))
