-- imports: parts/descriptor parts/sighting parts/field_expiry
-- KEYS: a source, its parcel, the slot's never-key. ARGV: the type of both.
-- Returns a collection to a name that was written while it was away. Those writes go on top of it, as if it had never
-- left. Answers 1; or, with nothing changed, 0 if either key is no longer of that type, and 2 if both have a value for
-- one element, of which the newer may be an increment of nothing.
local key, parcel, kind = KEYS[1], KEYS[2], ARGV[1]
local text, stored = descriptor(key)
if text or stored ~= kind or redis.call('TYPE', parcel).ok ~= kind then return 0 end
if kind == 'hash' then
  local words = redis.call('HGETALL', key)
  for i = 1, #words, 2 do
    if redis.call('HEXISTS', parcel, words[i]) == 1 then return 2 end
  end
  for i = 1, #words, 2 do
    redis.call('HSET', parcel, words[i], words[i + 1])
    local expiry = field_expiry(key, words[i])
    if expiry >= 0 then redis.call('HPEXPIREAT', parcel, string.format('%.0f', expiry), 'FIELDS', 1, words[i]) end
  end
elseif kind == 'zset' then
  local words = redis.call('ZRANGE', key, 0, -1, 'WITHSCORES')
  for i = 1, #words, 2 do
    if redis.call('ZSCORE', parcel, words[i]) then return 2 end
  end
  for i = 1, #words, 2 do redis.call('ZADD', parcel, words[i + 1], words[i]) end
elseif kind == 'set' then
  for _, member in ipairs(redis.call('SMEMBERS', key)) do redis.call('SADD', parcel, member) end
elseif kind == 'list' then
  for _, element in ipairs(redis.call('LRANGE', key, 0, -1)) do redis.call('RPUSH', parcel, element) end
else
  -- An entry whose id is not beyond the parcel's last gets the next one.
  for _, entry in ipairs(redis.call('XRANGE', key, '-', '+')) do
    if type(redis.pcall('XADD', parcel, entry[1], unpack(entry[2]))) == 'table' then
      redis.call('XADD', parcel, '*', unpack(entry[2]))
    end
  end
end
local expiry = expiry_of(key, '')
if expiry ~= 'none' then set_expiry(parcel, expiry) end
redis.call('RENAME', parcel, key)
return 1
