-- imports: parts/descriptor
-- KEYS: a key, its slot's mirrors, the stand-in. ARGV: a deadline, '1' if the key is grouped again.
-- Forgets that the key is a mirror, and deletes the string if it is grouped. Answers nil, with nothing changed, after
-- the deadline.
if now() >= tonumber(ARGV[1]) then return nil end
if redis.call('HDEL', KEYS[2], KEYS[1]) == 1 and ARGV[2] == '1' and redis.call('TYPE', KEYS[1]).ok == 'string' then
  redis.call('RENAME', KEYS[1], KEYS[3])
  redis.call('UNLINK', KEYS[3])
end
return 1
