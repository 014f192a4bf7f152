-- imports: parts/descriptor
-- KEYS: the command's. ARGV: its name; a deadline or ''; how many split keys are expected; each of those, and a piece
-- of its descriptor; then a value for each key, if the command takes one.
-- Runs the command on the names as they are, and answers {1, its reply}. With nothing changed, it answers {0, the keys
-- that are split or locked} if they are not those expected.
local expected, found, is_off, last = {}, {}, ARGV[2] ~= '' and now() >= tonumber(ARGV[2]), 3 + 2 * ARGV[3]
for i = 4, last, 2 do expected[ARGV[i]] = ARGV[i + 1] end
for _, key in ipairs(KEYS) do
  local text = descriptor(key)
  if text then found[#found + 1] = key end
  if text or expected[key] then is_off = is_off or not (text and expected[key] and string.find(text, expected[key], 1, true)) end
end
if is_off then return {0, found} end

local total
for first = 1, #KEYS, 1000 do
  local words = {}
  for i = first, math.min(first + 999, #KEYS) do
    words[#words + 1] = KEYS[i]
    words[#words + 1] = ARGV[last + i]
  end
  local reply = redis.pcall(ARGV[1], unpack(words))
  if type(reply) == 'number' then
    total = (total or 0) + reply
  elseif reply.err then
    return reply
  elseif total and not reply.ok then
    for i = 1, #words do total[first + i - 1] = reply[i] end
  else
    total = reply
  end
end
return {1, total}
