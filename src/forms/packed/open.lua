-- imports: forms/packed/one_way
-- KEYS: the stand-in, then each key, once, and its bucket. ARGV: how many keys, then for each its field and what
-- close.lua is to do.
-- Gives every packed key a plain copy. A field that a plain key hides is outdated, and goes. If `is_one_way`,
-- an absent key gets an empty field, which tells close.lua that it was not plain.
for i = 2, 2 * ARGV[1], 2 do
  local value = redis.call('HGET', KEYS[i + 1], ARGV[i])
  if value and redis.call('EXISTS', KEYS[i]) == 1 then
    redis.call('HDEL', KEYS[i + 1], ARGV[i])
  elseif value then
    redis.call('SET', KEYS[1], value)
    redis.call('RENAME', KEYS[1], KEYS[i])
  elseif tonumber(ARGV[i + 1]) and redis.call('EXISTS', KEYS[i]) == 0 and is_one_way(ARGV[i + 1]) then
    redis.call('HSET', KEYS[i + 1], ARGV[i], '')
  end
end
