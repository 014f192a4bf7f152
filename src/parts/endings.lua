-- Removes a descriptor, and leaves it to the command under way to announce that; see parts/endings.hpp.
local function end_quietly(key, stand_in, endings)
  redis.call('RENAME', key, stand_in)
  redis.call('UNLINK', stand_in)
  redis.call('SADD', endings, key)
  redis.call('PEXPIRE', endings, 60000)
end
