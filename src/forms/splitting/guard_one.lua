-- KEYS: a key. ARGV: a type or '', then a command.
-- As guard.lua, and shorter, since it travels with every call. It also turns back a key of another type than the one given.
local kind = redis.call('TYPE', KEYS[1]).ok
local entry = kind == 'stream' and redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
if not (entry and entry[2][1] == 'keyfan:descriptor') and (ARGV[1] == '' or kind == ARGV[1] or kind == 'none') then
  local reply = redis.pcall(unpack(ARGV, 2))
  if type(reply) ~= 'number' or reply < 2 ^ 53 then return reply end
end
return {err = 'KEYFAN split'}
