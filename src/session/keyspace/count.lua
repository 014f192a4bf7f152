-- KEYS: none, since the names lie in several slots. ARGV: names of keyfan's own that may be on this node.
-- Gives the number of all other names, at one instant.
local own = 0
for _, name in ipairs(ARGV) do
  if redis.pcall('EXISTS', name) == 1 then own = own + 1 end
end
return redis.call('DBSIZE') - own
