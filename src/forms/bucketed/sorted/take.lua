-- imports: forms/bucketed/sorted/bucket
-- Removes those members that still have the score with which they were read, so each goes to one caller only.
-- ARGV: member, score, member, score...
-- Returns {left in the bucket, then for each member 1 if it was removed, 0 if it was gone, -1 if its score differs}.
local reply, members = {0}, {}
for i = 1, #ARGV, 2 do
  local score = redis.call('ZSCORE', key, ARGV[i])
  local unchanged = score == ARGV[i + 1]
  if unchanged then members[#members + 1] = ARGV[i] end
  reply[#reply + 1] = unchanged and 1 or score and -1 or 0
end
reply[1] = size - remove(members)
return reply
