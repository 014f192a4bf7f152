-- imports: parts/sighting parts/locks/list_parts
-- KEYS: as in lock_keys.lua, for one key. ARGV: the lock's text; '1' to keep the writes, or '2' if a proxy also
-- publishes their events.
-- Gives the key its new value or its old one. Answers 1, or 0 with the key unchanged if it has no such lock.
local key, old, new = KEYS[2], KEYS[3], KEYS[4]
local text = descriptor(key)
local is_mine, keeps = text == ARGV[1] .. ' r' or text == ARGV[1] .. ' w', text == ARGV[1] .. ' w' and ARGV[2] ~= '0'
if is_mine then
  for _, part in ipairs(list_parts(descriptor(old) or descriptor(new))) do
    if keeps and redis.call('EXISTS', part .. ':new') == 1 then
      redis.call('RENAME', part .. ':new', part)
    else
      redis.call('UNLINK', keeps and part or part .. ':new')
    end
  end
  local value, before = keeps and new or old, redis.call('PEXPIRETIME', old)
  local after = redis.call('PEXPIRETIME', value)
  if after ~= -2 then
    redis.call('RENAME', value, key)
    -- This and the DEL tell subscribers of the net effect, where no proxy does.
    if ARGV[2] == '1' and after > 0 and after ~= before and after < 2 ^ 53 then redis.call('PEXPIREAT', key, string.format('%.0f', after)) end
  elseif before ~= -2 and ARGV[2] ~= '2' then
    redis.call('DEL', key)
  else
    drop_quietly(key, KEYS[1])
  end
end
redis.call('UNLINK', old, new)
return is_mine and 1 or 0
