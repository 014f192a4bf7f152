-- Names and functions for scripts on one part. KEYS: the part; then where its data lies during a move, its
-- gate, its log and the slot's never-key, as far as the script needs them.
local part, aside, gate, log = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- The latest move that reached this part, and 'logging', 'held' or 'open'.
local function read_gate()
  local move, state = string.match(redis.call('GET', gate) or '0 open', '^(%d+) (%a+)$')
  return tonumber(move), state
end

-- A fence has a type on which every command for the part fails.
local function is_fence(kind)
  return redis.call('TYPE', part).ok == (kind == 'string' and 'set' or 'string')
end

local function put_fence(kind)
  redis.call(kind == 'string' and 'SADD' or 'SET', part, 'fence')
end
