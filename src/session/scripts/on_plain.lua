-- imports: session/scripts/frame parts/descriptor rules/database
-- KEYS and ARGV: the client's; then one more argument, `<slot> <its tag> <a letter for each key>`. The letter is 's' if the
-- key may be split, 'x' if it only leads the script to its slot, or '-'. A script without keys has no slot yet.
-- Runs the script unless a key that it touches is split, locked or grouped. A packed one that it did not declare is made
-- plain first. It stops for 'split', 'packed', 'grouped', 'key' (to be run in its slot), 'slot' (another), 'scan',
-- 'hidden' (a command on all keys, some of which a rule or a database hides), or 'database' (a name in one).
local slot, tag, letters = string.match(table.remove(ARGV), '^(%d*) (%d*) (.*)$')
local is_keyless, known, rules = letters == '' or letters == 'x', {}, nil
for i = #KEYS, 1, -1 do
  local key, letter = KEYS[i], string.sub(letters, i, i)
  if letter == 's' and descriptor(key) then
    stop = {'split', key}
    return report('again')
  end
  if letter == 'x' then KEYS[i] = nil else known[key] = 'done' end
end

local function starts(key, prefix) return string.sub(key, 1, #prefix) == prefix end

local function matches(key, patterns)
  for _, pattern in ipairs(patterns) do
    if string.find(key, pattern) then return true end
  end
end

local function unpack_key(key, rule)
  local field, stand_in = string.sub(key, #rule.prefix + 1), 'keyfan:stand-in:{' .. tag .. '}'
  local its_slot = redis.pcall('CLUSTER', 'KEYSLOT', key)
  if type(its_slot) == 'number' and its_slot ~= tonumber(slot) then halt('slot', key) end
  for number = 0, rule.buckets - 1 do
    local bucket = string.format(rule.bucket, tag, number)
    local value = redis.pcall('HGET', bucket, field)
    if value then
      if type(value) == 'table' or redis.pcall('SET', stand_in, value).err then halt('packed', key) end
      if redis.call('EXISTS', key) == 0 then redis.call('RENAME', stand_in, key) else redis.call('DEL', stand_in) end
      return redis.call('HDEL', bucket, field)
    end
  end
end

local function admit(key, writes)
  local standing = known[key]
  if standing == 'done' or (standing and not writes) or (type(key) ~= 'string' and type(key) ~= 'number') then return end
  key, rules = tostring(key), rules or facts.rules()
  if not standing then
    if starts(key, 'keyfan:db:') then halt('database', key) end
    if tag == '' then halt('key', key) end
    for _, rule in ipairs(rules.grouped) do
      if matches(key, rule.match) and not matches(key, rule.except) and string.find(key, rule.separator, 1, true) then
        halt('grouped', key)
      end
    end
    -- A key that cannot be read fails the script's own call too.
    local is_read, text = pcall(rules.splits and descriptor or type, key)
    if rules.splits and is_read and text then halt('split', key) end
    for _, rule in ipairs(rules.packed) do
      if starts(key, rule.prefix) and matches(key, rule.match) then unpack_key(key, rule) end
    end
  end
  if writes and matches(key, rules.copied) then copied[#copied + 1] = key end
  known[key] = writes and 'done' or 'read'
end

-- The keys that SORT's patterns name.
local function admit_looked_up(_, source, ...)
  local words, members = {...}, nil
  for i = 2, #words do
    local option = string.lower(tostring(words[i - 1]))
    local before, after = string.match(tostring(words[i]), '^([^*]*)%*(.*)$')
    if before and (string.find(option, '^by%f[%z]') or string.find(option, '^get%f[%z]')) then
      members, after = members or redis.pcall('SORT_RO', source, 'BY', 'nosort'), string.gsub(after, '%->.+$', '')
      for _, member in ipairs(members) do admit(before .. member .. after) end
    end
  end
end

local function would_meet_hidden(name)
  rules, name = rules or facts.rules(), string.lower(name)
  return rules.packed[1] or rules.grouped[1] or rules.splits and starts(name, 'flush')
    or name ~= 'keys' and name ~= 'scan' and may_hold_databases()
end

-- For the reply of a command on all keys.
local function without_databases(reply)
  local names = type(reply) == 'table' and (type(reply[2]) == 'table' and reply[2] or reply) or {}
  local count, kept = #names, 0
  for i = 1, count do
    local name = names[i]
    names[i] = nil
    if not starts(name, 'keyfan:db:') then names[kept + 1], kept = name, kept + 1 end
  end
  return reply
end

return run(function(call, ...)
  local name, key = ...
  local class = class_of(name)
  if class == 'r' or class == 'w' then
    admit(key, class == 'w')
  elseif class == 'R' or class == 'W' then
    for _, each in ipairs(redis.pcall('COMMAND', 'GETKEYS', ...)) do admit(each, class == 'W') end
    if starts(string.lower(name), 'sort') then admit_looked_up(...) end
  elseif class == 's' and (is_keyless or would_meet_hidden(name)) then
    halt(is_keyless and 'scan' or 'hidden', name)
  elseif class == 'p' and tag == '' then
    return publish_later(...)
  end
  wrote = wrote or class == 'w' or class == 'W' or class == 'p' or class == 's'
  if class == 's' then return without_databases(call(...)) end
  return call(...)
end)
