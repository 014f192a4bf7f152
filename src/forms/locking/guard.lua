-- imports: parts/descriptor
-- KEYS: the keys that may be split; the buckets of watched packed keys; the slot's never-key, unless the keys themselves
-- are watched. ARGV: the number of the first, then each bucket's field.
-- Touches a watched name if a key is split, locked or packed again, so that the EXEC behind this runs nothing.
local never = KEYS[ARGV[1] + #ARGV]
for i = 1, ARGV[1] + #ARGV - 1 do
  local field = ARGV[math.max(0, i - ARGV[1]) + 1]
  local text = i <= tonumber(ARGV[1]) and descriptor(KEYS[i])
  if text and not never then return redis.call('XADD', KEYS[i], 'MAXLEN', 1, '*', 'keyfan:descriptor', text) end
  if text or (i > tonumber(ARGV[1]) and redis.call('HEXISTS', KEYS[i], field) == 1) then
    redis.call('SET', never, '')
    return redis.call('DEL', never)
  end
end
