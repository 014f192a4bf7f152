-- imports: parts/gate
-- Opens every script on one bucket of a sorted set, after gate.lua. KEYS: the bucket, or while its key moves the
-- first four of gate.lua. Answers WRONGTYPE, with nothing changed, at a fence or a held gate.
local key, logging = part, false
if gate then
  local _, state = read_gate()
  if state == 'held' then return {err = 'WRONGTYPE the part is held'} end
  if state == 'logging' then key, logging = aside, true end
end
local size = redis.pcall('ZCARD', key)
if type(size) == 'table' then return size end

-- The bucket must not be touched afterwards: if this empties it, that would fail while its slot migrates.
local function remove(members)
  if #members == 0 then return 0 end
  if logging then redis.call('SADD', log, unpack(members)) end
  return redis.call('ZREM', key, unpack(members))
end
