-- imports: forms/bucketed/sorted/window
-- KEYS and ARGV: as in window.lua. Gives the number of members in the window.
return high - low
