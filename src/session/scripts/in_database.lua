-- imports: session/scripts/frame
-- KEYS: a database's never-keys. ARGV: the client's; then its keys, and their number.
-- Runs the script on that database's keys, under the names that clients use.
-- It is also given calls.lua, which few scripts need, so that the others do not pay for making its functions.
local calls, never, translated = select(3, ...), KEYS[1], nil
local prefix = string.sub(never, 1, -2) .. ':'
local count = tonumber(table.remove(ARGV))
local first = #ARGV - count
KEYS[2], KEYS[1] = nil, nil
for i = 1, count do KEYS[i] = ARGV[first + i] end
for i = count, 1, -1 do ARGV[first + i] = nil end
local raise = redis.call

return run(function(call, ...)
  local name, key = ...
  local class = class_of(name)
  local reply
  if (class == 'r' or class == 'w') and type(key) == 'string' then
    if call == raise then return call(name, prefix .. key, select(3, ...)) end
    reply = call(name, prefix .. key, select(3, ...))
  else
    translated = translated or calls({never})
    reply = translated(class, ...)
  end
  if type(reply) == 'table' and reply.err then
    reply.err = string.gsub(reply.err, prefix, '')
    if call == raise then error(reply) end
  end
  return reply
end)
