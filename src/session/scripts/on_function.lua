-- imports: session/scripts/enclose
-- It stands before a library's code, and runs as that is loaded, when Redis offers nothing of Lua but its syntax.
-- It is given on_plain.lua, in_database.lua and permits.lua as functions, the twins' prefix, the likeliest line of an
-- error, and a table of constants.
-- It answers what the library is to see as `redis`, `server`, `_G`, `load`, `loadstring` and `getfenv`.
-- Gives each function a twin that runs it behind a prelude. A twin's last arguments are its user's permits or '', and the
-- rules as JSON, or '' in a database. Without any it only shows that it is there.
local on_plain, in_database, read_permits, prefix, line, api = ...
local loading, commands, current = redis, {}, nil
local globals, complete = enclose(api)

-- A library may keep `redis.call` from one call to the next, so that is always the same function.
local function use(target)
  if not current then
    local fixed = {}
    for _, name in ipairs{'call', 'pcall', 'setresp', 'acl_check_cmd'} do
      fixed[name] = function(...) return current[name](...) end
    end
    api.register_function = nil
    setmetatable(api, {
      __index = function(_, name) return fixed[name] or current[name] end,
      __newindex = function() error('Attempt to modify a readonly table', 2) end,
      __metatable = false})
    complete()
  end
  current = target
end

function api.register_function(first, second)
  local given = second and {function_name = first, callback = second} or first
  local name, own = given.function_name, given.callback
  -- Redis refuses this name.
  if name:lower():sub(1, #prefix) == prefix then given.function_name = '' end
  function given.callback(keys, args)
    use(redis)
    return own(keys, args)
  end
  loading.register_function(given)

  given.function_name = prefix .. name
  function given.callback(keys, args)
    local rules, permits = table.remove(args), table.remove(args)
    if not permits then return 1 end
    local facts = {sha = name, source = 'function', line = line, commands = commands, denial = permits ~= '' and read_permits(permits)}
    function facts.rules() return cjson.decode(rules) end
    return (rules == '' and in_database or on_plain)(keys, args, facts, function(shadow)
      use(shadow)
      return own(keys, args)
    end)
  end
  loading.register_function(given)
  given.function_name, given.callback = name, own
end

return api, api, globals, globals.load, globals.loadstring, globals.getfenv
