-- imports: forms/bucketed/sorted/rank_of
-- Places several members in one bucket at one moment.
-- ARGV: for each a score, or '' if it belongs in this bucket, and the member.
-- Returns how many members precede each; the scores of the bucket's own, or nulls; and the bucket's size.
local before, scores = {}, {}
for i = 1, #ARGV, 2 do
  if ARGV[i] == '' then
    scores[#scores + 1] = redis.call('ZSCORE', key, ARGV[i + 1])
    before[#before + 1] = redis.call('ZRANK', key, ARGV[i + 1]) or 0
  else
    before[#before + 1] = rank_of('before', ARGV[i], ARGV[i + 1])
  end
end
return {before, scores, size}
