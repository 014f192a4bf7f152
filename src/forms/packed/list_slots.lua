-- KEYS: none, since it reads many slots. ARGV: the first slot, the one to end before, how many keys are enough, the
-- most names that a slot may have; then for each packing rule its number and its keys' prefix.
-- Gives the next slot; plain keys, each followed by its type; packed keys; buckets that are left to read; and the
-- slots that it could not list.
local slot, last, enough, most_names = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local plain, packed, unread, unlisted, prefixes = {}, {}, {}, {}, {}
for i = 5, #ARGV, 2 do prefixes[ARGV[i]] = ARGV[i + 1] end

local function add_bucket(name, prefix)
  local size = redis.pcall('HLEN', name)
  if type(size) ~= 'number' or #packed + size > 20000 then
    unread[#unread + 1] = name
    return
  end
  for _, field in ipairs(redis.call('HKEYS', name)) do packed[#packed + 1] = prefix .. field end
end

local function add_name(name)
  local prefix = prefixes[string.match(name, '^keyfan:(%d+):{.-}:pack:%d+$') or '']
  if prefix then return add_bucket(name, prefix) end
  for _, start in pairs(prefixes) do
    if string.sub(name, 1, #start) == start then
      plain[#plain + 1] = name
      plain[#plain + 1] = redis.pcall('TYPE', name).ok or ''
      return
    end
  end
end

local work = 0
while slot < last and #plain / 2 + #packed + #unread < enough and work < 4096 do
  local count = redis.pcall('CLUSTER', 'COUNTKEYSINSLOT', slot)
  if type(count) ~= 'number' then
    unlisted[#unlisted + 1], count = slot, 63
  elseif count > most_names then
    unlisted[#unlisted + 1] = slot
  elseif count > 0 then
    for _, name in ipairs(redis.call('CLUSTER', 'GETKEYSINSLOT', slot, count)) do add_name(name) end
  end
  slot, work = slot + 1, work + 1 + count
end
return {slot, plain, packed, unread, unlisted}
