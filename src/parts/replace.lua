-- imports: parts/descriptor parts/sighting parts/endings
-- KEYS: the key; if it gets a value, the staged key that holds it or else the slot's never-key. If its end is
-- awaited, the never-key and the slot's endings.
-- ARGV: the expected descriptor (dying, and fenced), or else the expected type of a plain or absent key;
-- a deadline or ''; the new descriptor or ''; the expiry; the expiry last seen; '1' to have the old text;
-- '1' if a seal follows the other keys.
-- Gives the name to its new value, or to none, in one step. Answers {old text}, or nil with nothing changed.
local key = KEYS[1]
local text, kind = descriptor(key)
if (text or kind) ~= ARGV[1] or is_past(ARGV[2]) or lacks_seal(ARGV[7]) then return nil end
local old = ARGV[6] == '1' and kind == 'string' and redis.call('GET', key)
local expiry = ARGV[4] == 'keep' and expiry_of(key, ARGV[5]) or ARGV[4]
if ARGV[3] ~= '' then
  put_descriptor(key, ARGV[3], expiry, KEYS[2])
elseif KEYS[3] then
  end_quietly(key, KEYS[2], KEYS[3])
elseif KEYS[2] and redis.call('EXISTS', KEYS[2]) == 1 then
  take_name(KEYS[2], key, expiry)
else
  redis.call('UNLINK', key)
end
return {old}
