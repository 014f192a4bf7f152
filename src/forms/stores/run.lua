-- imports: forms/stores/site forms/stores/check
-- Gives the command's reply. A packed destination is left plain. For a grouped one the command
-- names the never-key, which holds the value for this moment.
local stand_in = KEYS[3]
if field and key_type() ~= 'hash' and key_type() ~= 'none' then
  return {err = 'ERR the name before the last separator of the destination holds another type than a hash'}
end
local hidden = redis.call('HGET', field and key or bucket, field or packed_as)
if hidden and field then
  redis.call('SET', stand_in, hidden)
elseif hidden then
  if redis.call('EXISTS', key) == 0 then
    redis.call('SET', stand_in, hidden)
    redis.call('RENAME', stand_in, key)
  end
  redis.call('HDEL', bucket, packed_as)
end
local reply = redis.pcall(unpack(ARGV, command_at))
if field then
  local value = redis.call('GET', stand_in)
  redis.call('UNLINK', stand_in)
  if value then redis.call('HSET', key, field, value) else redis.call('HDEL', key, field) end
end
return reply
