-- imports: forms/segmented/list forms/segmented/cut
-- One list, as in list.lua. Further ARGV: for each command its name, the number of its words after the key, and those.
-- It is LPUSH, RPUSH, LPOP, RPOP, LTRIM or LLEN.
-- Runs them up to one that would end the list, needs a segment or is refused. Gives 1 if that left a job, the ids of
-- segments that have gone, and the replies.
local list, dropped, replies = open(1), {}, {}
if not list then return {0, dropped, replies} end
local total, at = length(list), 2
-- A full node refuses a script's first write only, so no push may follow a removal unless one has been judged.
local may_grow, has_written = false, false

local function run(name, count)
  local side = string.byte(name) == 76 and 'LEFT' or 'RIGHT'
  if name == 'LPUSH' or name == 'RPUSH' then
    if not may_grow and has_written then return nil end
    if is_error(redis.pcall(name, list[side], unpack(ARGV, at + 2, at + 1 + count))) then return nil end
    total, may_grow = total + count, true
    return total
  elseif name == 'LLEN' then
    return total
  end
  if not may_grow and not has_written then
    may_grow, has_written = not is_error(redis.pcall('SET', KEYS[6], '', 'XX')), true
  end
  if name == 'LTRIM' then
    local from, to = span(total, ARGV[at + 2], ARGV[at + 3])
    if from == to then return nil end
    for _, id in ipairs(keep(list, total, from, to)) do dropped[#dropped + 1] = id end
    total = to - from
    return {ok = 'OK'}
  end
  local wanted = count == 0 and 1 or tonumber(ARGV[at + 2])
  if wanted >= total then return nil end
  face(list, side)
  if count > 0 and redis.call('LLEN', list[side]) < wanted then return nil end
  local taken = redis.call(name, list[side], unpack(ARGV, at + 2, at + 1 + count))
  if taken then total = total - wanted end
  return taken
end

while ARGV[at] and not list.job do
  local count = tonumber(ARGV[at + 1])
  local reply = run(ARGV[at], count)
  if not reply then break end
  replies[#replies + 1], at = reply, at + 2 + count
end
return {list.job and 1 or 0, dropped, replies}
