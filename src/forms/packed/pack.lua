-- imports: parts/descriptor forms/packed/one_way
-- KEYS[1] is the stand-in.
-- A key leaves by way of the stand-in, since clients hear of a DEL but not of a RENAME.
local function drop(key)
  redis.call('RENAME', key, KEYS[1])
  redis.call('UNLINK', KEYS[1])
end
-- Turns a plain string with no TTL and at most 64 bytes into a field, while the permit holds. False otherwise.
local function pack(key, bucket, field, permit, is_forced)
  local fits = redis.call('TYPE', key).ok == 'string' and redis.call('PTTL', key) == -1
  if not fits or redis.call('STRLEN', key) > 64 or now() >= math.abs(permit) then return false end
  if not is_forced and redis.call('HEXISTS', bucket, field) == 0 and is_one_way(permit) then return false end
  redis.call('HSET', bucket, field, redis.call('GET', key))
  drop(key)
  return true
end
