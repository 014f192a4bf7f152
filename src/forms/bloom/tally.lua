-- A function for scripts on one shard. KEYS: its part.

-- How many items the shard holds, given its marker's place and value, and the number that it stores.
-- Format 1 stored none, so there it is estimated from the bits that are set.
local function tally(marker, marked, stored, hashes)
  if marked == 0 or stored > 0 then return stored end
  local set = math.min(redis.call('BITCOUNT', KEYS[1]) - 1, marker - 1)
  return math.floor(math.log(1 - set / marker) / math.log(1 - 1 / marker) / hashes + 0.5)
end
