-- imports: forms/grouped/object
-- KEYS: a key's claim, then as for object.lua. ARGV: as for object.lua; the field; the token; the value.
-- Uses up the claim and fills the field, unless that has a value. Answers 0 if the claim is void or the object has
-- changed. So a value is copied at most once, however long its reader has stalled.
if redis.call('GET', KEYS[1]) ~= ARGV[3] or not takes_fields() or redis.call('PTTL', KEYS[2]) >= 0 then return 0 end
redis.call('HSETNX', KEYS[2], ARGV[2], ARGV[4])
redis.call('UNLINK', KEYS[1])
return 1
