-- imports: parts/gate
-- KEYS: a part, or while its string moves the first four of gate.lua. ARGV: the writer's stamp, the part's full size,
-- 1 if it must exist already, the first and last byte to clear, then pairs of an offset and the bytes to write there.
-- Gives 1 with the part stamped, at full size and written; 0, with nothing changed, if a later writer has
-- stamped it; nil if it is lost. It logs nothing, since a mover learns of growth from the descriptor.
local stamp, size = tonumber(ARGV[1]), tonumber(ARGV[2])
if gate then
  local _, state = read_gate()
  if state == 'held' then return {err = 'WRONGTYPE the part is held'} end
  if state == 'logging' then part = aside end
end
local marker = redis.call('GETRANGE', part, 0, 7)
if marker:sub(1, 2) == 'KF' then
  if struct.unpack('>I6', marker, 3) > stamp then return 0 end
elseif ARGV[3] == '1' then
  return false
end

local had = redis.call('STRLEN', part)
if had < size then
  redis.call('SETRANGE', part, size - 1, '\0')
  -- Redis doubles a string that grows; this puts a copy of the exact size in its place.
  if had > 0 then
    local expires = redis.call('PEXPIRETIME', part)
    redis.call('BITOP', 'OR', part, part)
    if expires > 0 then redis.call('PEXPIREAT', part, string.format('%.0f', expires)) end
  end
end
-- A writer that never committed may have left bytes here.
if had > 0 and redis.call('BITCOUNT', part, ARGV[4], ARGV[5]) > 0 then
  redis.call('SETRANGE', part, ARGV[4], string.rep('\0', ARGV[5] - ARGV[4] + 1))
end
redis.call('SETRANGE', part, 0, 'KF' .. struct.pack('>I6', stamp))
for i = 6, #ARGV, 2 do
  redis.call('SETRANGE', part, ARGV[i], ARGV[i + 1])
end
return 1
