-- imports: parts/descriptor forms/grouped/plain
-- KEYS: the stand-in, a key, its slot's mirrors. ARGV: a permit, or '' for a client's deletion.
-- Removes the key's plain form, and answers 1 if it had one, or nil if the permit has run out. It leaves by way of the
-- stand-in, since clients hear of a DEL but not of a RENAME.
local form = plain_form(KEYS[2], KEYS[3])
if form == 'none' or form == 'object' then return 0 end
if ARGV[1] ~= '' and now() >= tonumber(ARGV[1]) then return nil end
redis.call('RENAME', KEYS[2], KEYS[1])
return redis.call('UNLINK', KEYS[1])
