-- imports: forms/bucketed/sorted/bucket forms/bucketed/sorted/window
-- Removes the first members of a window. One further ARGV: the most to remove.
-- Returns {removed, left in the bucket}.
local limit, members = tonumber(ARGV[10]), {}
if ARGV[1] == 'BYLEX' then
  -- Where scores differ, ranks could take in members beyond max.
  members = redis.call('ZRANGE', key, ARGV[2], ARGV[3], 'BYLEX', 'LIMIT', 0, limit)
elseif low < high then
  members = redis.call('ZRANGE', key, low, math.min(high, low + limit) - 1)
end
local removed = remove(members)
return {removed, size - removed}
