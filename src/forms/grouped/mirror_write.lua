-- imports: parts/descriptor forms/grouped/mirror_state
-- KEYS: as in mirror_state.lua, then the stand-in. ARGV: a ticket, taken before the field was read; a deadline and a
-- state, from before the record last called the rule draining; '1' if the caller wrote the field; the expiry or -1;
-- then the value, if the field has one.
-- Makes the key a copy of its field, and answers `changed` or `same`; also `same` if a later copy came first, or if
-- the key is plain and has no field. With nothing changed, answers `object` if the name holds a hash, `tied` if a new
-- ticket is needed, and `unsure` if the rule may have ended, so that the string is no longer keyfan's to write.
local ticket, expiry, value = tonumber(ARGV[1]), ARGV[5], ARGV[6]
if held == 'hash' then return value and 'object' or 'same' end
if latest and tonumber(latest) > ticket then return 'same' end
if not note and not value and held ~= 'none' then return 'same' end
local wanted = value and redis.sha1hex(value) .. string.format(':%.0f', tonumber(expiry)) or 'none'
if ARGV[4] ~= '1' and held == wanted and (left or 'none') == wanted then return 'same' end
if now() >= tonumber(ARGV[2]) or held ~= left and state ~= ARGV[3] then return 'unsure' end
if tonumber(latest) == ticket then return 'tied' end
redis.call('HSET', mirrors, key, ARGV[1] .. ' ' .. wanted)
if held == wanted then return 'same' end
-- By way of the stand-in, since clients hear of a SET or DEL but not of a RENAME.
if value then
  redis.call('SET', KEYS[3], value)
  if expiry ~= '-1' then redis.call('PEXPIREAT', KEYS[3], expiry) end
end
if redis.call('EXISTS', KEYS[3]) == 1 then
  redis.call('RENAME', KEYS[3], key)
elseif held ~= 'none' then
  redis.call('RENAME', key, KEYS[3])
  redis.call('UNLINK', KEYS[3])
end
return 'changed'
