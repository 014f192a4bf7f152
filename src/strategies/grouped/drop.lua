-- KEYS: the stand-in, a key.
-- Removes the key's plain form, and answers 1 if it had one. It leaves by way of the stand-in, since clients hear of
-- a DEL but not of a RENAME.
local form = plain_form(KEYS[2])
if form == 'none' or form == 'object' then return 0 end
redis.call('RENAME', KEYS[2], KEYS[1])
return redis.call('UNLINK', KEYS[1])
