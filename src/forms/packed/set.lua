-- imports: forms/packed/one_way
-- KEYS: the stand-in, a key, its bucket. ARGV: its field, a value that fits, a permit, and any error to give
-- instead of overwriting a hash.
-- SET, into the bucket while the permit holds. A full Redis refuses it before anything has changed.
if ARGV[4] ~= '' and redis.call('TYPE', KEYS[2]).ok == 'hash' then return {err = ARGV[4]} end
local time = redis.call('TIME')
local exists = redis.call('EXISTS', KEYS[2]) == 1
if exists and is_one_way(ARGV[3]) or time[1] * 1000 + time[2] / 1000 >= math.abs(ARGV[3]) then
  local reply = redis.pcall('SET', KEYS[2], ARGV[2])
  if reply.ok then redis.call('HDEL', KEYS[3], ARGV[1]) end
  return reply
end
local added = redis.pcall('HSET', KEYS[3], ARGV[1], ARGV[2])
if type(added) == 'table' then return added end
if exists then
  redis.call('RENAME', KEYS[2], KEYS[1])
  redis.call('UNLINK', KEYS[1])
end
return {ok = 'OK'}
