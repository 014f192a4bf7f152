-- imports: parts/sighting parts/field_expiry forms/stores/site
-- KEYS: as in site.lua, for a grouped key. ARGV: as in site.lua; another field of its object; '1' to replace a value;
-- '1' to keep the source; a deadline.
-- Gives the value and its own TTL to the other field, and answers 'landed'. The object is never empty, and so keeps
-- its TTL. After 'exists', or 'changed' for an absent source or a missed deadline, nothing has changed.
local sibling = ARGV[4]
if is_past(ARGV[7]) or value_type() == 'none' then return 'changed' end
if ARGV[5] ~= '1' and redis.call('HEXISTS', key, sibling) == 1 then return 'exists' end
local expiry = field_expiry(key, field)
redis.call('HSET', key, sibling, redis.call('HGET', key, field))
if expiry >= 0 then redis.call('HPEXPIREAT', key, string.format('%.0f', expiry), 'FIELDS', 1, sibling) end
if ARGV[6] ~= '1' and sibling ~= field then redis.call('HDEL', key, field) end
return 'landed'
