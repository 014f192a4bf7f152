-- KEYS: a hash of scripts' texts. ARGV: a digest, its text, and how many the hash may hold, or 0 for any number.
-- Keeps the text, and drops another at random if there are too many.
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1 then return 0 end
if ARGV[3] ~= '0' and redis.call('HLEN', KEYS[1]) >= tonumber(ARGV[3]) then
  redis.call('HDEL', KEYS[1], redis.call('HRANDFIELD', KEYS[1]))
end
return redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
