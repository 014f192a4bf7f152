-- It stands before a library's code, and runs as that is loaded, when Redis offers nothing of Lua but its syntax.
-- It is given on_plain.lua as a function, the twins' prefix, the likeliest line of an error, and a table of constants.
-- It answers what the library is to see as `redis`, `server` and `_G`.
-- Gives each function a twin that runs it behind the prelude. A twin's last argument is the rules, as JSON; without any
-- it only shows that it is there.
local prelude, prefix, line, api = ...
local loading, commands, globals, current = redis, {}, {redis = api, server = api}, nil

-- A library may keep `redis.call` from one call to the next, so that is always the same function.
local function use(target)
  if not current then
    for _, name in ipairs{'call', 'pcall', 'setresp'} do
      api[name] = function(...) return current[name](...) end
    end
    api.register_function = nil
    setmetatable(api, {__index = redis})
    setmetatable(globals, {__index = _G})
  end
  current = target
end

function api.register_function(first, second)
  local given = second and {function_name = first, callback = second} or first
  local name, own = given.function_name, given.callback
  function given.callback(keys, args)
    use(redis)
    return own(keys, args)
  end
  loading.register_function(given)
  given.function_name = prefix .. name
  function given.callback(keys, args)
    local rules = table.remove(args)
    if not rules then return 1 end
    local facts = {sha = name, source = 'function', line = line, commands = commands}
    function facts.rules() return cjson.decode(rules) end
    return prelude(keys, args, facts, function(shadow)
      use(shadow)
      return own(keys, args)
    end)
  end
  loading.register_function(given)
  given.function_name, given.callback = name, own
end

return api, api, globals
