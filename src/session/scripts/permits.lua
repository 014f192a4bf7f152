-- imports: session/scripts/glob
-- It is given what a user may do, as users/user.cpp writes it.
-- Answers a function that says why the user may not make a call, or nil if it may.
local user = cjson.decode((...))

local function has_flag(flags, wanted)
  for _, flag in ipairs(flags) do
    if string.find(wanted, flag.ok, 1, true) then return true end
  end
end

local function may_touch(selector, key, reads, writes)
  for _, own in ipairs(selector.keys) do
    if (own[2] or not reads) and (own[3] or not writes) and glob(own[1], key) then return true end
  end
end

-- The second answer tells how far the call got, as the furthest explains best.
local function denial_by(selector, name, ...)
  local first = ...
  local is_listed = string.find(selector.names, ' ' .. name .. ' ', 1, true)
    or string.find(selector.names, ' ' .. name .. '|' .. string.lower(tostring(first)) .. ' ', 1, true)
  if (is_listed ~= nil) ~= selector.allows then
    return 'User ' .. user.name .. " has no permissions to run the '" .. name .. "' command", 1
  end
  if name == 'publish' or name == 'spublish' then
    for _, pattern in ipairs(selector.channels) do
      if glob(pattern, tostring(first)) then return nil end
    end
    return "No permissions to access the '" .. tostring(first) .. "' channel", 3
  end
  if selector.has_all_keys then return nil end
  local keys = redis.pcall('COMMAND', 'GETKEYSANDFLAGS', name, ...)
  if keys.err and not string.find(keys.err, 'Invalid') and not string.find(keys.err, 'no key') then return keys.err, 2 end
  for _, key in ipairs(keys) do
    if not may_touch(selector, key[1], has_flag(key[2], 'access'), has_flag(key[2], 'insert update delete')) then
      return "No permissions to access the '" .. key[1] .. "' key", 2
    end
  end
  local words = (name == 'sort' or name == 'sort_ro') and not selector.reads_all_keys and {...} or {}
  for at = 3, #words do
    local option = string.lower(string.match(tostring(words[at - 1]), '%Z*'))
    if (option == 'by' or option == 'get') and string.find(tostring(words[at]), '*', 1, true) then
      return "No permissions to access the '" .. words[at] .. "' key", 2
    end
  end
end

return function(name, ...)
  if type(name) ~= 'string' then return nil end
  -- Redis would read a name or an option only up to a NUL byte.
  if string.find(name, '%z') then return 'Unknown command' end
  local best, furthest = nil, 0
  for _, selector in ipairs(user.selectors) do
    local denial, reach = denial_by(selector, string.lower(name), ...)
    if not denial then return nil end
    if reach > furthest then best, furthest = denial, reach end
  end
  return best
end
