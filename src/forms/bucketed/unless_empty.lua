-- KEYS: a bucket of a hash. ARGV: a command that writes it, with the bucket's name.
-- Runs it, unless the bucket is empty and the whole hash may be: that is turned back as a fence would do it. A number
-- that a double cannot hold comes as a status that starts with a colon.
-- HLEN would count fields that have expired.
if not redis.pcall('HRANDFIELD', KEYS[1]) then return {err = 'WRONGTYPE Operation against a key holding the wrong kind of value'} end
local reply = redis.pcall(unpack(ARGV))
if type(reply) == 'number' and math.abs(reply) >= 2 ^ 53 then
  return {ok = ':' .. redis.call('HGET', KEYS[1], ARGV[3])}
end
return reply
