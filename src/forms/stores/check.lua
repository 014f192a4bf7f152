-- imports: parts/descriptor parts/sighting forms/stores/site
-- Opens a script that stores into a name, after rename/site.lua. KEYS: as there, then the copies. ARGV: as there; a
-- deadline; an argument for a condition; each copy's length command and length; then the command.
-- Changes nothing. Answers 'changed' for a split key or a missed deadline, and 'lost' if a copy is not whole.
local condition, command_at = ARGV[5], 2 * #KEYS
if is_past(ARGV[4]) or not field and descriptor(key) then return 'changed' end
for i = 4, #KEYS do
  if redis.call(ARGV[2 * i - 2], KEYS[i]) ~= tonumber(ARGV[2 * i - 1]) then return 'lost' end
end
