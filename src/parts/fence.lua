-- imports: parts/gate
-- KEYS: as in gate.lua, either all five or the part alone. ARGV: the kind.
-- Fences the part for good, and answers how many elements it freed on the spot. Given the part alone, which also
-- works while its slot migrates, it answers -1 and changes nothing if the part must be unlinked first. A locked
-- part is only held, as in move.lua.
local kind, size = ARGV[1], 0
if gate then
  local move, _, ticket = gate_words()
  if ticket then
    write_gate(move, 'held', ticket)
    return {ok = ticket}
  end
  redis.call('UNLINK', part, aside, gate, log)
elseif is_fence(kind) then
  return 0
elseif redis.call('EXISTS', part) == 1 then
  local count = ({hash = 'HLEN', set = 'SCARD', zset = 'ZCARD', list = 'LLEN'})[kind]
  size = count and redis.pcall(count, part)
  if type(size) ~= 'number' or size > 20000 then return -1 end
end
put_fence(kind)
return size
