-- KEYS: the command's keys. ARGV: an error; the number of the key whose value it moves, or 0; for each key, '1' if it
-- would be overwritten and may be an object, and otherwise '0'; then the command.
-- Runs the command, unless it would put something else than a hash in an object's place.
local function is_hash(key) return key and redis.call('TYPE', key).ok == 'hash' end
for i, key in ipairs(KEYS) do
  if string.sub(ARGV[3], i, i) == '1' and is_hash(key) and not is_hash(KEYS[tonumber(ARGV[2])]) then
    return {err = ARGV[1]}
  end
end
return redis.pcall(unpack(ARGV, 4))
