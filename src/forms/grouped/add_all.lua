-- imports: forms/grouped/object
-- KEYS: the stand-in, then as for object.lua. ARGV: as for object.lua, then fields and values in turn.
-- MSETNX on one object's fields. A full Redis refuses it before anything has changed.
if not takes_fields() then return {err = 'KEYFAN object'} end
for i = 2, #ARGV, 2 do
  if redis.call('HEXISTS', KEYS[2], ARGV[i]) == 1 then return 0 end
end
local added = redis.pcall('HSET', KEYS[2], unpack(ARGV, 2))
return type(added) == 'table' and added or 1
