-- Names and functions for scripts on one part. KEYS: the part; then where its data lies during a move, its
-- gate, its log and the slot's never-key, as far as the script needs them.
local part, aside, gate, log = KEYS[1], KEYS[2], KEYS[3], KEYS[4]

-- The latest move that reached this part; 'logging', 'held' or 'open'; and the ticket of its lock, if it has one.
local function gate_words()
  local move, state, ticket = string.match(redis.call('GET', gate) or '0 open', '^(%d+) (%a+) ?(.*)$')
  return move, state, ticket ~= '' and ticket
end

-- The first two, for a command: to that, a locked part is held.
local function read_gate()
  local move, state, ticket = gate_words()
  return tonumber(move), ticket and 'held' or state
end

local function write_gate(move, state, ticket)
  redis.call('SET', gate, move .. ' ' .. state .. (ticket and ' ' .. ticket or ''))
end

-- A fence has a type on which every command for the part fails.
local function is_fence(kind)
  return redis.call('TYPE', part).ok == (kind == 'string' and 'set' or 'string')
end

local function put_fence(kind)
  redis.call(kind == 'string' and 'SADD' or 'SET', part, 'fence')
end
