-- KEYS: a part. ARGV: a command's name, then its words after the key.
-- Runs the command only if the part has its marker, and otherwise gives nil.
if redis.call('GETRANGE', KEYS[1], 0, 1) ~= 'KF' then return false end
return redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
