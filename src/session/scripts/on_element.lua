-- imports: session/scripts/frame parts/gate parts/undo
-- KEYS: a bucket, or while its key moves the first four of gate.lua. ARGV: the client's; then its keys and their number;
-- the split key, its kind, and '=' and an element of the bucket, or '' if none is known yet.
-- Runs the script with the bucket in the key's place, for as long as it names only that element. Otherwise nothing of it
-- remains. It stops for 'moved', for 'element' if it begins with another, for 'emptied' or for 'whole'.
local given, kind, split = table.remove(ARGV), table.remove(ARGV), table.remove(ARGV)
local element, state = given ~= '' and string.sub(given, 2), gate and select(2, read_gate())
local bucket, is_used, record = state == 'logging' and aside or part, false, nil
if state == 'held' or redis.call('TYPE', bucket).ok == 'string' then
  stop = {'moved', split}
  return report('again')
end
for i = #KEYS, 1, -1 do KEYS[i] = nil end
for i = tonumber(table.remove(ARGV)), 1, -1 do KEYS[i] = table.remove(ARGV) end

-- Each command, with its number of words on one element.
local shapes = kind == 'hash' and ' hget3 hexists3 hstrlen3 hmget3 hdel3 hset4 hmset4 hsetnx4 hincrby4 hincrbyfloat4 '
  or kind == 'set' and ' sismember3 smismember3 sadd3 srem3 ' or ' zscore3 zmscore3 zrem3 zincrby4 zadd4 '

local function element_in(name, ...)
  local count = select('#', ...) + 2
  for i = 1, name == 'zadd' and count - 4 or 0 do
    if string.find(' nx xx gt lt ch incr ', ' ' .. string.lower(tostring((select(i, ...)))) .. ' ', 1, true) then count = count - 1 end
  end
  if not string.find(shapes, ' ' .. name .. count .. ' ', 1, true) then return nil end
  local word = select(kind == 'hash' and 1 or -1, ...)
  return type(word) == 'number' and string.format('%.17g', word) or type(word) == 'string' and word
end

return run(function(call, ...)
  local name, key = ...
  local class = class_of(name)
  if class == 'n' then return call(...) end
  name = string.lower(name)
  if name == 'publish' then return publish_later(...) end
  if key ~= split then halt('whole', split) end
  if (name == 'exists' or name == 'type') and select('#', ...) == 2 then
    if redis.call('EXISTS', bucket) == 0 then halt('emptied', split) end
    return call(name, bucket)
  end
  local named = element_in(name, select(3, ...))
  if not named or (named ~= element and is_used) then halt('whole', split) end
  if named ~= element then halt('element', named) end
  is_used = true
  if class == 'w' and not record then
    redis.setresp(2)
    record = remember(kind, bucket, {element})
    redis.setresp(protocol)
  end
  local had_some = class == 'w' and redis.call('EXISTS', bucket) == 1
  local reply = call(name, bucket, select(3, ...))
  if class == 'w' and not (type(reply) == 'table' and reply.err) then
    wrote = true
    if state == 'logging' then redis.call('SADD', log, element) end
    if had_some and redis.call('EXISTS', bucket) == 0 then halt('emptied', split) end
  end
  return reply
end, function() if wrote then restore(bucket, record) end end)
