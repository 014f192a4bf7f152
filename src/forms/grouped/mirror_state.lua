-- KEYS: a key, its slot's mirrors.
local key, mirrors = KEYS[1], KEYS[2]

-- What the key's own name holds: a string's digest and expiry, or else its type.
local function contents()
  local kind = redis.call('TYPE', key).ok
  if kind ~= 'string' then return kind end
  return redis.sha1hex(redis.call('GET', key)) .. string.format(':%.0f', redis.call('PEXPIRETIME', key))
end

-- If the key is a mirror: the ticket of its latest copy, and the contents which that left.
local note = redis.call('HGET', mirrors, key)
local latest, left = string.match(note or '', '^(%d+) (.+)$')
local held = contents()
local state = (note or '') .. ' ' .. held
