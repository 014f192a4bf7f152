-- What a key's own name holds: `none`, an `object` of other keys, a string that is `free` to move, or a
-- value that is `pinned` there by its TTL or type. A mirror counts as none.
local function plain_form(key, mirrors)
  local kind = redis.call('TYPE', key).ok
  if kind == 'hash' then return 'object' end
  if kind == 'none' or redis.call('HEXISTS', mirrors, key) == 1 then return 'none' end
  return kind == 'string' and redis.call('PTTL', key) == -1 and 'free' or 'pinned'
end
