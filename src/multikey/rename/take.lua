-- imports: parts/descriptor parts/sighting parts/field_expiry forms/stores/site
-- KEYS: as in site.lua, then the parcel. ARGV: as in site.lua; 'take' or 'read'; a deadline or ''; the expiry last
-- seen; '1' if only a string with no TTL will do.
-- Gives the value as DUMP does, and its expiry. With 'take' it becomes the parcel, TTL and all, in the same step.
-- Otherwise nothing has changed, and it gives 'absent', 'unfit', or 'changed' for a split key or a missed deadline.
local parcel, takes, needs_text = KEYS[4], ARGV[4] == 'take', ARGV[7] == '1'
if is_past(ARGV[5]) or not field and descriptor(key) then return 'changed' end
local kind = value_type()
if kind == 'none' then return 'absent' end
-- A field ends with its object, unless its own TTL is shorter.
local own = field and earlier_expiry(key, field)
local expiry = own and string.format('%.0f', own) or expiry_of(key, ARGV[6])
if needs_text and (kind ~= 'string' or expiry ~= 'none') then return 'unfit' end

if not field and redis.call('EXISTS', key) == 1 then
  local dump = redis.call('DUMP', key)
  if takes then
    redis.call('HDEL', bucket, packed_as)
    redis.call('RENAME', key, parcel)
  end
  return {dump, expiry}
end
local hash, name = field and key or bucket, field or packed_as
redis.call('SET', parcel, redis.call('HGET', hash, name))
local dump = redis.call('DUMP', parcel)
if takes then
  set_expiry(parcel, expiry)
  redis.call('HDEL', hash, name)
else
  redis.call('UNLINK', parcel)
end
return {dump, expiry}
