-- Fields of hashes have had TTLs since Redis 7.4 and Valkey 9. Trying a command that the server lacks
-- would count among its errors.
local has_field_ttls = redis.REDIS_VERSION_NUM >= 0x70400 or (redis.VALKEY_VERSION_NUM or 0) >= 0x90000

-- A field's own expiry, or -1. One that a double cannot hold comes as the greatest that it can.
local function field_expiry(hash, field)
  if not has_field_ttls then return -1 end
  return math.max(-1, math.min(redis.call('HPEXPIRETIME', hash, 'FIELDS', 1, field)[1], 2 ^ 53 - 1))
end

-- The same if it comes before the hash's own expiry, and otherwise false.
local function earlier_expiry(hash, field)
  local own = field_expiry(hash, field)
  if own < 0 then return false end
  local whole = redis.call('PEXPIRETIME', hash)
  return (whole < 0 or own < whole) and own
end
