-- imports: parts/descriptor
-- KEYS: the command's keys, the guarded ones first. ARGV: how many are guarded, then the command, if any.
-- Runs the command unless a guarded key is split. Only a TTL read can answer a number that a double cannot
-- hold, and that is turned back too.
local split = {err = 'KEYFAN split'}
for i = 1, tonumber(ARGV[1]) do
  if descriptor(KEYS[i]) then return split end
end
local reply = ARGV[2] and redis.pcall(unpack(ARGV, 2))
return type(reply) == 'number' and reply >= 2 ^ 53 and split or reply
