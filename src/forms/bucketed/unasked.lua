-- imports: forms/stores/site
-- A condition, after stores/check.lua. The last key is the set of members for which the other copies are complete.
-- Gives the destination's members that are not among them, if there are any.
local unasked = redis.pcall('ZDIFF', 2, key, KEYS[#KEYS])
if unasked.err or #unasked > 0 then return unasked end
