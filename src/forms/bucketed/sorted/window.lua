-- imports: forms/bucketed/sorted/rank_of
-- Finds the ranks in a bucket, from `low` up to but not including `high`, that lie in a window.
-- ARGV: BYSCORE or BYLEX, min and max as Redis takes them; then the lower and the upper cut, each as 'before',
-- 'after' or '' for none, a score and a member.
local counter, least, most = 'ZCOUNT', '-inf', '+inf'
if ARGV[1] == 'BYLEX' then counter, least, most = 'ZLEXCOUNT', '-', '+' end
local low, high = 0, size
if ARGV[2] ~= least then low = math.max(low, size - redis.call(counter, key, ARGV[2], most)) end
if ARGV[3] ~= most then high = math.min(high, redis.call(counter, key, least, ARGV[3])) end
if ARGV[4] ~= '' then low = math.max(low, rank_of(ARGV[4], ARGV[5], ARGV[6])) end
if ARGV[7] ~= '' then high = math.min(high, rank_of(ARGV[7], ARGV[8], ARGV[9])) end
high = math.max(low, high)
