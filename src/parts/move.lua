-- imports: parts/gate
-- KEYS: as in gate.lua. ARGV: the step, the move's number, the kind, the state that the gate is to have.
-- One step of a mover or an aborter on one source part. A step of a move that is over answers nil and changes
-- nothing, however late it comes. One that is to hold a locked part bars further locks, and answers the ticket as a
-- status: it is sent again once that lock is settled. A locked part lies aside already.
local step, move, kind = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local latest, state, ticket = gate_words()
latest = tonumber(latest)
local function set_gate() write_gate(ARGV[2], ARGV[4], ticket) end
local locked = ticket and ARGV[4] == 'held' and {ok = ticket}

-- Answers whether the part has data.
if step == 'divert' then
  local in_place = state == 'open' and not ticket
  if latest > move or (latest == move and state ~= ARGV[4]) or (in_place and is_fence(kind)) then return nil end
  if in_place then
    if redis.call('EXISTS', part) == 1 then redis.call('RENAME', part, aside) end
    put_fence(kind)
  end
  set_gate()
  return locked or redis.call('EXISTS', aside)
end

-- Answers the log's length, and some elements that it took from it.
if step == 'drain' then
  if latest ~= move or state == 'open' then return nil end
  if state == 'logging' and ARGV[4] == 'held' then set_gate() end
  return locked or {redis.call('SCARD', log), redis.call('SPOP', log, 500)}
end

-- Restore: leaves the part with no TTL. Answers 0 if the part is retired.
if latest > move then return nil end
if ticket then
  redis.call('UNLINK', log)
elseif state ~= 'open' then
  redis.call('UNLINK', part, log)
  if redis.call('EXISTS', aside) == 1 then redis.call('RENAME', aside, part) end
elseif is_fence(kind) then
  return 0
end
redis.call('PERSIST', ticket and aside or part)
set_gate()
return 1
