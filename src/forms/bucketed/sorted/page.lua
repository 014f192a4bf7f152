-- imports: forms/bucketed/sorted/bucket forms/bucketed/sorted/window
-- Reads members and scores from a window. Further ARGV: 'up' or 'down', how many to skip in
-- that direction, and the most to give.
local skip = tonumber(ARGV[11])
local count = math.min(tonumber(ARGV[12]), high - low - skip)
if count <= 0 then return {} end
local up = ARGV[10] == 'up'
local first = skip + (up and low or size - high)
return redis.call(up and 'ZRANGE' or 'ZREVRANGE', key, first, first + count - 1, 'WITHSCORES')
