-- imports: parts/descriptor forms/grouped/plain
-- KEYS: the stand-in, a key, its seal, its slot's mirrors. ARGV: a deadline; '1' to leave the old value in the
-- stand-in; a command.
-- Runs a write on the plain key if nobody can be moving it: it is pinned, or the deadline lies ahead and there is
-- neither a seal nor a mirror.
local form = plain_form(KEYS[2], KEYS[4])
local is_closed = redis.call('EXISTS', KEYS[3]) == 1 or redis.call('HEXISTS', KEYS[4], KEYS[2]) == 1
if form == 'object' or form ~= 'pinned' and (now() >= tonumber(ARGV[1]) or is_closed) then
  return {err = 'KEYFAN moved'}
end
local old = ARGV[2] == '1' and redis.pcall('GET', KEYS[2])
if type(old) == 'string' then redis.call('SET', KEYS[1], old) end
return redis.pcall(unpack(ARGV, 3))
