-- Functions for scripts that work on a key's own name.

-- The descriptor's text or nil, and the key's real type.
local function descriptor(key)
  local kind = redis.call('TYPE', key).ok
  local entry = kind == 'stream' and redis.call('XREVRANGE', key, '+', '-', 'COUNT', 1)[1]
  return entry and entry[2][1] == 'keyfan:descriptor' and entry[2][2] or nil, kind
end

-- Milliseconds on this node's clock.
local function now()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
