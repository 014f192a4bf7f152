-- A prelude. KEYS[1] is the stand-in.
-- A key leaves by way of the stand-in, since clients hear of a DEL but not of a RENAME.
local function drop(key)
  redis.call('RENAME', key, KEYS[1])
  redis.call('UNLINK', KEYS[1])
end
-- Turns a plain string with no TTL and at most `longest` bytes into a field. False for any other key.
local function pack(key, bucket, field, longest)
  local fits = redis.call('TYPE', key).ok == 'string' and redis.call('PTTL', key) == -1
  if not fits or redis.call('STRLEN', key) > tonumber(longest) then return false end
  redis.call('HSET', bucket, field, redis.call('GET', key))
  drop(key)
  return true
end
