-- KEYS: a slot's stand-in with `:one-way` after it. See one_way.lua.
return redis.call('SET', KEYS[1], '', 'EX', 24 * 3600)
