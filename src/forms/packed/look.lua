-- KEYS: the stand-in, a key, its bucket. ARGV: its field, the name of a read that needs no more of a packed
-- value than its length, then that command.
-- Answers it without writing. A number that a double cannot hold is turned back.
local value = redis.call('EXISTS', KEYS[2]) == 0 and redis.call('HGET', KEYS[3], ARGV[1])
if not value then
  local reply = redis.pcall(unpack(ARGV, 3))
  return type(reply) == 'number' and reply >= 2 ^ 53 and {err = 'KEYFAN inexact'} or reply
end
if ARGV[2] == 'memory|usage' then
  local bytes = redis.pcall('MEMORY', 'USAGE', KEYS[3], unpack(ARGV, 6))
  return type(bytes) == 'number' and math.ceil(bytes / redis.call('HLEN', KEYS[3])) or bytes
end
return ({exists = 1, touch = 1, strlen = #value, type = {ok = 'string'}})[ARGV[2]] or -1
