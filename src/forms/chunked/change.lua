-- KEYS: a part. ARGV: a stamp, then pairs of a bit's offset and its value.
-- Sets the bits and the stamp, once only, however many send this. Gives nil if the part is lost.
local part, stamp = KEYS[1], tonumber(ARGV[1])
local marker = redis.call('GETRANGE', part, 0, 7)
if marker:sub(1, 2) ~= 'KF' then return false end
if struct.unpack('>I6', marker, 3) >= stamp then return 1 end
redis.call('SETRANGE', part, 2, struct.pack('>I6', stamp))
for i = 2, #ARGV, 2 do
  redis.call('SETBIT', part, ARGV[i], ARGV[i + 1])
end
return 1
