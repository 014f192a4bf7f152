-- KEYS[2] is an object. If a rule may have packed it, KEYS[3] is its bucket and ARGV[1] its field there.
-- Whether the object is a hash, or can become one without hiding another value.
local function takes_fields()
  local kind = redis.call('TYPE', KEYS[2]).ok
  return kind == 'hash' or kind == 'none' and not (KEYS[3] and redis.call('HEXISTS', KEYS[3], ARGV[1]) == 1)
end
