-- Lets one janitor at a time begin a job. It saves work only: no step relies on being alone.
-- KEYS: the job's lock, which holds the time at which it ends. ARGV: the turn's length in milliseconds, and
-- 1 if the caller is still at the job.
-- Gives 1 if the turn is the caller's.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local left = (tonumber(redis.call('GET', KEYS[1])) or 0) - now
if ARGV[2] ~= '1' and left > 0 and left <= tonumber(ARGV[1]) then return 0 end
redis.call('SET', KEYS[1], string.format('%.0f', now + ARGV[1]), 'PX', ARGV[1])
return 1
