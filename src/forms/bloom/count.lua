-- imports: forms/bloom/tally
-- KEYS: a part. ARGV: the place of a layer's marker, and its number of hashes. Imports tally.lua.
-- Answers how many items that layer has in the part, or -1 if it lacks its marker.
local marker = tonumber(ARGV[1])
local head = redis.pcall('BITFIELD_RO', KEYS[1], 'GET', 'u1', marker, 'GET', 'u31', marker + 2)
if head.err then return head end
return head[1] == 0 and -1 or tally(marker, head[1], head[2], ARGV[2])
