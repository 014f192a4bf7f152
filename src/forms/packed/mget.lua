-- KEYS: the stand-in, then each key and its bucket, or the stand-in if it has none. ARGV: their fields.
-- MGET, of whichever form each key has.
local values = {}
for i, field in ipairs(ARGV) do
  local value = redis.pcall('GET', KEYS[2 * i]) or redis.call('HGET', KEYS[2 * i + 1], field)
  values[i] = type(value) == 'string' and value
end
return values
