-- imports: parts/descriptor
-- KEYS and ARGV: as for lock_keys.lua, earlier in the same transaction.
-- Removes what commands have written under the new name of a key that it could not lock.
for i = 2, #ARGV do
  if descriptor(KEYS[3 * i - 4]) ~= ARGV[1] .. ' w' then redis.call('UNLINK', KEYS[3 * i - 2]) end
end
