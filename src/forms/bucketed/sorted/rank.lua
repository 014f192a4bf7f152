-- imports: forms/bucketed/sorted/bucket
-- Reads a member's score and its rank in the bucket at one moment.
-- ARGV: ZRANK or ZREVRANK, and the member. Returns {score, rank}, or nothing if the member is absent.
local score = redis.call('ZSCORE', key, ARGV[2])
if not score then return {} end
return {score, redis.call(ARGV[1], key, ARGV[2])}
