-- imports: parts/field_expiry
-- Functions that note what some elements of a hash, set or sorted set are, and make them so again.

local function remember(kind, key, names)
  local values = redis.call(kind == 'hash' and 'HMGET' or kind == 'set' and 'SMISMEMBER' or 'ZMSCORE', key, unpack(names))
  local expiries = kind == 'hash' and has_field_ttls and redis.call('HPEXPIRETIME', key, 'FIELDS', #names, unpack(names))
  return {names, values, expiries or {}, kind}
end

local function restore(key, record)
  local kind = record[4]
  for i, name in ipairs(record[1]) do
    local value, expiry = record[2][i], record[3][i]
    if not value or value == 0 then
      redis.call(kind == 'hash' and 'HDEL' or kind == 'set' and 'SREM' or 'ZREM', key, name)
    elseif kind == 'set' then
      redis.call('SADD', key, name)
    elseif kind == 'zset' then
      redis.call('ZADD', key, value, name)
    else
      redis.call('HSET', key, name, value)
      if expiry and expiry > 0 then redis.call('HPEXPIREAT', key, string.format('%.0f', expiry), 'FIELDS', 1, name) end
    end
  end
end
