-- imports: forms/grouped/object
-- KEYS: a key's claim, then as for object.lua. ARGV: as for object.lua; the field; a new token; its life in ms.
-- While the field is absent, answers the token under which the plain key may be copied there. Otherwise it
-- voids the claim and answers 1. Answers 0 if the object cannot take the value, or would make it expire.
if not takes_fields() then return 0 end
if redis.call('HEXISTS', KEYS[2], ARGV[2]) == 1 then
  redis.call('UNLINK', KEYS[1])
  return 1
end
if redis.call('PTTL', KEYS[2]) >= 0 then return 0 end
local token = redis.call('GET', KEYS[1]) or ARGV[3]
redis.call('SET', KEYS[1], token, 'PX', ARGV[4])
return token
