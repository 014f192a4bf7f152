-- imports: parts/sighting forms/stores/site
-- KEYS and ARGV: as in site.lua.
-- The key's sighting, with the type of its value in whichever form that has.
local seen = sighting(key)
seen[1] = value_type()
if field then seen[2] = false end
return seen
