-- imports: forms/packed/pack
-- KEYS and ARGV: as for open.lua, which ran in the same atomic step. Each field is followed by `read` if the
-- command only read the key, and otherwise by a permit.
-- Leaves every key in one form.
for i = 2, 2 * ARGV[1], 2 do
  if ARGV[i + 1] == 'read' then
    if redis.call('HEXISTS', KEYS[i + 1], ARGV[i]) == 1 then drop(KEYS[i]) end
  elseif not pack(KEYS[i], KEYS[i + 1], ARGV[i], ARGV[i + 1]) then
    redis.call('HDEL', KEYS[i + 1], ARGV[i])
  end
end
