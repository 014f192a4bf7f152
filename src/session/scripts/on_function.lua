-- It stands before a library's code, and runs as that is loaded, when Redis offers nothing of Lua but its syntax.
-- It is given on_plain.lua as a function, the twins' prefix, the likeliest line of an error, and a function that sets
-- what the library sees as `redis`.
-- Gives each function a twin that runs it behind the prelude. A twin's last argument is the rules, as JSON; without any
-- it only shows that it is there.
local prelude, prefix, line, use = ...
local loading, commands = redis, {}

local function register(first, second)
  local given = second and {function_name = first, callback = second} or first
  local name, own = given.function_name, given.callback
  local function add(as, callback)
    loading.register_function{function_name = as, callback = callback, flags = given.flags, description = given.description}
  end
  add(name, function(keys, args)
    use(redis)
    return own(keys, args)
  end)
  add(prefix .. name, function(keys, args)
    local rules = table.remove(args)
    if not rules then return 1 end
    local facts = {sha = name, source = 'function', line = line, commands = commands}
    function facts.rules() return cjson.decode(rules) end
    return prelude(keys, args, facts, function(shadow)
      use(shadow)
      return own(keys, args)
    end)
  end)
end

use{
  register_function = register, log = redis.log, LOG_DEBUG = redis.LOG_DEBUG, LOG_VERBOSE = redis.LOG_VERBOSE,
  LOG_NOTICE = redis.LOG_NOTICE, LOG_WARNING = redis.LOG_WARNING, REDIS_VERSION = redis.REDIS_VERSION,
  REDIS_VERSION_NUM = redis.REDIS_VERSION_NUM,
}
