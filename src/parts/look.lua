-- imports: parts/sighting
-- KEYS: a key. ARGV: the name of its mark. Gives its sighting, and the command that keeps it whole.
-- The mark is not among the keys, or no look could be had while the slot migrates.
local seen, mark = sighting(KEYS[1]), redis.pcall('GET', ARGV[1])
seen[5] = type(mark) == 'string' and mark
return seen
