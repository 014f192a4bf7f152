-- imports: rules/database
-- KEYS: none, since the names lie in several slots. ARGV: the number of databases; names of keyfan's own that may be on
-- this node.
-- Gives the number of database 0's names, at one instant. Nil if another database is too big to count here.
local own = 0
for i = 2, #ARGV do
  if redis.pcall('EXISTS', ARGV[i]) == 1 then own = own + 1 end
end
for number = 1, ARGV[1] - 1 do
  local keys = keys_of_database(number, 1000)
  if not keys then return nil end
  own = own + keys
end
return redis.call('DBSIZE') - own
