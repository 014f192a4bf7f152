-- imports: forms/bloom/tally
-- KEYS: a part. ARGV: the place of its first marker, '1' if that must be set, the place of its last layer's marker,
-- that layer's room, '1' to seal it when it overflows, the number of layers, each one's number of hashes, and then
-- each item's bits in every layer. Imports tally.lua.
-- Adds to the last layer each item that no layer has, while there is room. Answers a letter for each item: 1 if it
-- is new, 0 if not, s if not and the last layer was sealed, f if it found that full. A lost part answers ''.
local key, marker, layers = KEYS[1], tonumber(ARGV[3]), tonumber(ARGV[6])
-- Not BITFIELD_RO: a node that takes no writes must refuse this, and not a later step.
local head = redis.pcall('BITFIELD', key, 'GET', 'u1', ARGV[1], 'GET', 'u1', marker, 'GET', 'u31', marker + 2,
  'GET', 'u1', marker + 1)
if head.err then return head end
if ARGV[2] == '1' and head[1] == 0 then return '' end
local count = tally(marker, head[2], head[3], ARGV[6 + layers])
local at, answers = 7 + layers, {}
while ARGV[at] do
  local first, known
  for layer = 1, layers do
    first, at = at, at + ARGV[6 + layer]
    local bit = first
    while not known and bit < at and redis.call('BITFIELD_RO', key, 'GET', 'u1', ARGV[bit])[1] == 1 do bit = bit + 1 end
    known = known or bit == at
  end
  local answer = known and (head[4] == 1 and 's' or '0') or count < tonumber(ARGV[4]) and '1' or 'f'
  if answer == '1' then
    count = count + 1
    -- The marker and the count come last in the shard, so Redis allocates it whole.
    local words = {'SET', 'u1', marker, 1, 'SET', 'u31', marker + 2, count}
    for bit = first, at - 1 do
      local n = #words
      words[n + 1], words[n + 2], words[n + 3], words[n + 4] = 'SET', 'u1', ARGV[bit], '1'
    end
    redis.call('BITFIELD', key, unpack(words))
    head[3] = count
  elseif answer == 'f' and ARGV[5] == '1' then
    redis.call('BITFIELD', key, 'SET', 'u1', marker + 1, 1)
  end
  answers[#answers + 1] = answer
end
if count ~= head[3] then redis.call('BITFIELD', key, 'SET', 'u31', marker + 2, count) end
return table.concat(answers)
