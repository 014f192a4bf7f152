-- KEYS: the key; if it gets a value, the staged key that holds it or else the slot's never-key.
-- ARGV: the expected descriptor (dying, and fenced), or else the expected type of a plain or absent key;
-- a deadline or ''; the new descriptor or ''; the expiry; the expiry last seen; '1' to have the old text.
-- Gives the name to its new value, or to none, in one step. Answers {old text}, or nil with nothing changed.
local key = KEYS[1]
local text, kind = descriptor(key)
if (text or kind) ~= ARGV[1] or is_past(ARGV[2]) then return nil end
local old = ARGV[6] == '1' and kind == 'string' and redis.call('GET', key)
local expiry = ARGV[4] == 'keep' and expiry_of(key, ARGV[5]) or ARGV[4]
if ARGV[3] ~= '' then
  redis.call('UNLINK', key)
  write_descriptor(key, ARGV[3])
  set_expiry(key, expiry)
elseif KEYS[2] and redis.call('EXISTS', KEYS[2]) == 1 then
  redis.call('RENAME', KEYS[2], key)
  set_expiry(key, expiry)
else
  redis.call('UNLINK', key)
end
return {old}
