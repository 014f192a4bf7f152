-- imports: parts/gate
-- KEYS: the first four of gate.lua. ARGV: the descriptor's move number, the kind.
-- Gives a part that is in use a TTL in the year 9999, unless a later move or abort has reached it.
local latest, state = read_gate()
if latest > tonumber(ARGV[1]) or state ~= 'open' or is_fence(ARGV[2]) then return 0 end
return redis.call('PEXPIREAT', part, '253402300799000')
