-- The places of a command's keys among its words; or nil and an error. `name` is in lower case.
local function key_places(name, words)
  local places, spaced = {}, ' ' .. name .. ' '
  local function run_of(first, last, step)
    for at = first, math.min(last, #words), step do places[#places + 1] = at end
    return places
  end
  if string.find(' del exists mget pfcount pfmerge rename renamenx rpoplpush sdiff sdiffstore sinter sinterstore sunion sunionstore touch unlink ', spaced, 1, true) then
    return run_of(2, #words, 1)
  end
  if string.find(' copy geosearchstore lcs lmove smove zrangestore ', spaced, 1, true) then return run_of(2, 3, 1) end
  if name == 'mset' or name == 'msetnx' then return run_of(2, #words, 2) end
  -- Redis's own account of these is wrong for some words.
  if name == 'xread' or name == 'xreadgroup' then
    local at = 2
    while words[at] and string.lower(words[at]) ~= 'streams' do at = at + (string.lower(words[at]) == 'group' and 3 or 1) end
    return run_of(at + 1, at + math.floor((#words - at) / 2), 1)
  end
  if name == 'georadius' or name == 'georadiusbymember' then
    for at = name == 'georadius' and 7 or 6, #words - 1 do
      if places[#places] ~= at and string.find(string.lower(words[at]), '^store') then places[#places + 1] = at + 1 end
    end
    return run_of(2, 2, 1)
  end

  if not words[2] then return places end
  local keys, counts, seen = redis.pcall('COMMAND', 'GETKEYS', unpack(words)), {}, {}
  if keys.err and not string.find(keys.err, 'Invalid') and not string.find(keys.err, 'no key') then return nil, keys end
  for _, key in ipairs(keys) do counts[key] = (counts[key] or 0) + 1 end
  for at = 2, #words do seen[words[at]] = (seen[words[at]] or 0) + 1 end
  for at = 2, #words do
    local word = words[at]
    local is_key = counts[word] == seen[word]
    -- Another word reads the same, so it is asked whether this one is a key.
    if counts[word] and not is_key then
      words[at] = 'keyfan:which'
      for _, key in ipairs(redis.pcall('COMMAND', 'GETKEYS', unpack(words))) do is_key = is_key or key == words[at] end
      words[at] = word
    end
    places[#places + 1] = is_key and at or nil
  end
  return places
end
