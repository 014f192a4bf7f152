-- Functions for scripts on one name's value.
-- KEYS: the key, or a grouped key's object; the bucket in which that may be packed, or else the never-key; the
-- slot's never-key. ARGV: its field in that bucket; 'grouped' or ''; a grouped key's field.
local key, bucket, packed_as, field = KEYS[1], KEYS[2], ARGV[1], ARGV[2] == 'grouped' and ARGV[3]

local function key_type()
  local kind = redis.call('TYPE', key).ok
  return kind == 'none' and redis.call('HEXISTS', bucket, packed_as) == 1 and 'string' or kind
end

local function value_type()
  if not field then return key_type() end
  return key_type() == 'hash' and redis.call('HEXISTS', key, field) == 1 and 'string' or 'none'
end
