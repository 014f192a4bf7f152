-- imports: forms/stores/site forms/stores/check
-- A condition, after stores/check.lua. Its argument is the SHA-1 of the elements that the destination must have.
local kind = key_type()
local elements = kind == 'set' and redis.call('SMEMBERS', key)
  or (kind == 'list' or kind == 'zset') and redis.call(kind == 'list' and 'LRANGE' or 'ZRANGE', key, 0, -1)
  or kind == 'none' and {}
if not elements then return 'changed' end
for i, element in ipairs(elements) do elements[i] = #element .. ':' .. element end
if redis.sha1hex(table.concat(elements)) ~= condition then return 'changed' end
