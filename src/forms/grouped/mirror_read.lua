-- imports: parts/field_expiry
-- KEYS: an object, its slot's list of moved keys. ARGV: a field, its key, '1' if the object may be split.
-- Answers the field's value or nil, and its expiry or else the object's. A key that may have a value enters the
-- list, where whoever deletes the object finds it.
local value = redis.pcall('HGET', KEYS[1], ARGV[1])
value = type(value) == 'string' and value
if value or ARGV[3] == '1' then redis.call('ZADD', KEYS[2], 0, ARGV[2]) end
return {value, value and earlier_expiry(KEYS[1], ARGV[1]) or redis.call('PEXPIRETIME', KEYS[1])}
