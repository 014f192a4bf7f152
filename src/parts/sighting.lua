-- Functions for scripts that report or change a descriptor. They follow descriptor.lua.

-- What Store::observe reads. An expiry that a double cannot hold comes as 2^53.
local function sighting(key)
  local text, kind = descriptor(key)
  return {kind, text or false, now(), math.min(redis.call('PEXPIRETIME', key), 2 ^ 53)}
end

local function is_past(deadline)
  return deadline ~= '' and now() >= tonumber(deadline)
end

local function write_descriptor(key, text)
  redis.call('XADD', key, 'MAXLEN', 1, '*', 'keyfan:descriptor', text)
end

-- `expiry` is 'keep', 'none' or a time. A descriptor's TTL is never cut below one lease: a proxy that read it
-- a moment ago would go on writing to its parts. The earlier time stands in its text.
local function set_expiry(key, expiry, leased)
  if expiry == 'none' then
    redis.call('PERSIST', key)
  elseif expiry ~= 'keep' then
    local earliest = leased and now() + 1000 or 0
    redis.call('PEXPIREAT', key, tonumber(expiry) < earliest and earliest or expiry)
  end
end

-- The key's expiry for set_expiry. `seen` is what the caller last saw, exact where a double is not.
local function expiry_of(key, seen)
  local time = redis.call('PEXPIRETIME', key)
  if time < 0 then return 'none' end
  return time == tonumber(seen) and seen or string.format('%.0f', math.min(time, 2 ^ 63 - 1024))
end
