-- imports: parts/descriptor
-- Functions for scripts that report or change a descriptor.

-- What Store::observe reads. An expiry that a double cannot hold comes as 2^53.
local function sighting(key)
  local text, kind = descriptor(key)
  return {kind, text or false, now(), math.min(redis.call('PEXPIRETIME', key), 2 ^ 53)}
end

local function is_past(deadline)
  return deadline ~= '' and now() >= tonumber(deadline)
end

-- If `has_seal` is '1', takes the last of KEYS from the list, and removes that key. One that is gone went with a failover,
-- and so may what was written before it.
local function lacks_seal(has_seal)
  return has_seal == '1' and redis.call('DEL', table.remove(KEYS)) == 0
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

-- Subscribers are not told of a RENAME of a key under a rule. So what is no command of a client goes by way of a
-- name of keyfan's own, which ends as absent.
local function drop_quietly(key, stand_in)
  if redis.call('EXISTS', key) == 0 then return end
  redis.call('RENAME', key, stand_in)
  redis.call('UNLINK', stand_in)
end

local function take_name(staged, key, expiry)
  set_expiry(staged, expiry)
  if redis.call('EXISTS', staged) == 1 then redis.call('RENAME', staged, key) else redis.call('UNLINK', key) end
end

local function put_descriptor(key, text, expiry, stand_in)
  drop_quietly(key, stand_in)
  write_descriptor(stand_in, text)
  take_name(stand_in, key, expiry)
end

local function set_expiry_quietly(key, expiry, stand_in)
  redis.call('RENAME', key, stand_in)
  set_expiry(stand_in, expiry, true)
  redis.call('RENAME', stand_in, key)
end
