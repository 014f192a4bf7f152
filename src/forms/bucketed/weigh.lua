-- imports: parts/gate
-- KEYS: the first three of gate.lua. ARGV: a command's words before the key, then '', then those after it.
-- Runs a read on a bucket of a stable key, also while that is locked.
local _, state, ticket = gate_words()
for i, word in ipairs(ARGV) do
  if word == '' then ARGV[i] = state == 'open' and ticket and aside or part end
end
return redis.pcall(unpack(ARGV))
