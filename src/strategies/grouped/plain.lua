-- A prelude. What a key's own name holds: `none`, an `object` of other keys, a string that is `free` to move, or a
-- value that is `pinned` there by its TTL or type.
local function plain_form(key)
  local kind = redis.call('TYPE', key).ok
  if kind == 'none' then return kind end
  if kind == 'hash' then return 'object' end
  return kind == 'string' and redis.call('PTTL', key) == -1 and 'free' or 'pinned'
end
