-- imports: parts/sighting
-- KEYS: the key, its one part, the slot's never-key.
-- ARGV: the expected type, the descriptor, the id's deadline, the expiry last seen.
-- Makes a plain key the one part of a layout, and leaves the TTL with the key's name. Gives the new
-- sighting, or nil with nothing changed.
local key, part = KEYS[1], KEYS[2]
if redis.call('TYPE', key).ok ~= ARGV[1] or is_past(ARGV[3]) then return nil end
local expiry = expiry_of(key, ARGV[4])
redis.call('RENAME', key, part)
redis.call('PERSIST', part)
put_descriptor(key, ARGV[2], expiry, KEYS[3])
return sighting(key)
