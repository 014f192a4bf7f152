-- imports: forms/packed/pack
-- KEYS: the stand-in, a key, its bucket. ARGV: its field, a permit, and an integer.
-- INCRBY, in the bucket while the permit holds. The sum comes as a status that starts with a colon, since a double may
-- not hold it.
local key, bucket, field = KEYS[2], KEYS[3], ARGV[1]
if redis.call('EXISTS', key) == 0 then
  if now() < math.abs(ARGV[2]) then
    local sum = redis.pcall('HINCRBY', bucket, field, ARGV[3])
    if type(sum) == 'table' then
      return {err = (string.gsub(sum.err, 'hash value is not an integer', 'value is not an integer or out of range'))}
    end
    return {ok = ':' .. (math.abs(sum) < 2 ^ 53 and string.format('%.0f', sum) or redis.call('HGET', bucket, field))}
  end
  local value = redis.call('HGET', bucket, field)
  local moved = value and redis.pcall('SET', key, value)
  if moved and moved.err then return moved end
end
local sum = redis.pcall('INCRBY', key, ARGV[3])
if type(sum) == 'table' then return sum end
sum = redis.call('GET', key)
if not pack(key, bucket, field, ARGV[2]) then redis.call('HDEL', bucket, field) end
return {ok = ':' .. sum}
