-- KEYS: as in gate.lua, either all five or the part alone. ARGV: the kind.
-- Fences the part for good, and answers 1. Given the part alone, which also works while its slot migrates,
-- it answers 0 and changes nothing if the part must be unlinked first.
local kind = ARGV[1]
if gate then
  redis.call('UNLINK', part, aside, gate, log)
elseif is_fence(kind) then
  return 1
elseif redis.call('EXISTS', part) == 1 then
  local count = ({hash = 'HLEN', set = 'SCARD', zset = 'ZCARD', list = 'LLEN'})[kind]
  local size = count and redis.pcall(count, part)
  if type(size) ~= 'number' or size > 20000 then return 0 end
end
put_fence(kind)
return 1
