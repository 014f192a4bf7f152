-- imports: session/databases/names
-- SORT and SORT_RO in a database. Redis sorts where it needs no pattern for that.
local function sort(words)
  local native, gets, by, store, is_alpha, sign, offset, count = {'SORT_RO', prefix .. words[2]}, {}, nil, nil, false, 1, 0, -1
  local is_unsorted, at = false, 3
  while words[at] do
    local option, value = string.lower(words[at]), words[at + 1]
    if option == 'get' and value then
      gets[#gets + 1], at = value, at + 2
    elseif option == 'store' and value and string.lower(words[1]) == 'sort' then
      store, at = value, at + 2
    elseif option == 'by' and value then
      by, is_unsorted, at = value, is_unsorted or not string.find(value, '*', 1, true), at + 2
    else
      local length = option == 'limit' and words[at + 2] and 3 or 1
      if length == 3 then offset, count = tonumber(value), tonumber(words[at + 2]) end
      is_alpha, sign = is_alpha or option == 'alpha', option == 'desc' and -1 or option == 'asc' and 1 or sign
      for i = at, at + length - 1 do native[#native + 1] = words[i] end
      at = at + length
    end
  end
  if by then
    table.insert(native, 3, 'BY')
    table.insert(native, 4, 'nosort')
  end
  local elements = redis.pcall(unpack(native))
  if elements.err then return elements end

  local function look_up(pattern, element)
    if pattern == '#' then return element end
    local before, after = string.match(pattern, '^([^*]*)%*(.*)$')
    if not before then return false end
    local rest, field = string.match(after, '^(.-)%->(.+)$')
    local key = prefix .. before .. element .. (rest or after)
    local value = field and redis.pcall('HGET', key, field) or not field and redis.pcall('GET', key)
    return type(value) == 'string' and value
  end

  local function compare_bytes(one, other)
    for i = 1, math.min(#one, #other) do
      local difference = string.byte(one, i) - string.byte(other, i)
      if difference ~= 0 then return difference end
    end
    return #one - #other
  end

  local function compare(one, other)
    if one.weight == other.weight then return is_alpha and (one.place - other.place) * sign or compare_bytes(one.element, other.element) end
    if not one.weight or not other.weight then return one.weight and 1 or -1 end
    if is_alpha and store then return compare_bytes(one.weight, other.weight) end
    return one.weight < other.weight and -1 or 1
  end

  if by and not is_unsorted then
    local rows = redis.call('SORT_RO', native[2], 'BY', 'nosort')
    for place, element in ipairs(rows) do
      local weight = look_up(by, element)
      if not is_alpha then
        weight = (not weight or weight == '') and 0 or not string.find(weight, '%s$') and tonumber(weight)
        if not weight or weight ~= weight then return {err = "ERR One or more scores can't be converted into double"} end
      end
      rows[place] = {element = element, weight = weight, place = place}
    end
    table.sort(rows, function(one, other) return compare(one, other) * sign < 0 end)
    elements, offset = {}, math.max(offset, 0)
    for i = offset + 1, count < 0 and #rows or math.min(offset + count, #rows) do elements[#elements + 1] = rows[i].element end
  end

  local reply = gets[1] and {} or elements
  for _, element in ipairs(gets[1] and elements or {}) do
    for _, pattern in ipairs(gets) do reply[#reply + 1] = look_up(pattern, element) or store and '' or false end
  end
  if not store then return reply end
  -- By way of a list, so that Redis itself stores it, and tells of that.
  for first = 1, #reply, 1000 do
    local pushed = redis.pcall('RPUSH', never, unpack(reply, first, math.min(first + 999, #reply)))
    if type(pushed) == 'table' then return pushed end
  end
  local stored = redis.pcall('SORT', never, 'BY', 'nosort', 'STORE', prefix .. store)
  redis.call('DEL', never)
  return stored
end
