-- KEYS: the stand-in, a key, its bucket. ARGV: its field, a value that fits.
-- SET, into the bucket. A full Redis refuses it before anything has changed.
local added = redis.pcall('HSET', KEYS[3], ARGV[1], ARGV[2])
if type(added) == 'table' then return added end
if redis.call('EXISTS', KEYS[2]) == 1 then
  redis.call('RENAME', KEYS[2], KEYS[1])
  redis.call('UNLINK', KEYS[1])
end
return {ok = 'OK'}
