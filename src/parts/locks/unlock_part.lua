-- imports: parts/gate parts/undo
-- KEYS: as in lock_part.lua, then the part's sign of a change. ARGV: the ticket; '1' to keep the writes, else undo them.
-- Answers 1, or 0 with nothing changed if the part has no such lock.
local undo = KEYS[6]
local move, state, ticket = gate_words()
if ticket ~= ARGV[1] then return 0 end
if ARGV[2] ~= '1' then
  local records = redis.call('LRANGE', undo, 0, -1)
  for i = #records, 1, -1 do
    local record = cmsgpack.unpack(records[i])
    if record[4] ~= 'string' then
      restore(aside, record)
    elseif record[2] then
      redis.call('SETRANGE', aside, record[3], record[2])
    else
      redis.call('UNLINK', aside)
    end
    if state ~= 'open' then redis.call('SADD', log, unpack(record[1])) end
  end
  redis.call('UNLINK', undo)
elseif redis.call('UNLINK', undo) == 1 then
  redis.call('SET', KEYS[7], '', 'PX', 1000)
end
if state == 'open' then
  if redis.call('EXISTS', aside) == 1 then redis.call('RENAME', aside, part) else redis.call('DEL', part) end
end
if move == '0' and state == 'open' then redis.call('DEL', gate) else write_gate(move, state) end
return 1
