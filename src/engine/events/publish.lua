-- KEYS: the slot's endings. ARGV: what a payload starts with; '1' for keyspace channels; '1' for keyevent channels; a
-- key; the event for its end, or ''; then its other events.
-- Publishes the events, and then the key's end if there is a note of that.
local key = ARGV[4]
local function publish(event)
  if ARGV[2] == '1' then redis.call('PUBLISH', '__keyspace@0__:' .. key, ARGV[1] .. event) end
  if ARGV[3] == '1' then redis.call('PUBLISH', '__keyevent@0__:' .. event, ARGV[1] .. key) end
end
for i = 6, #ARGV do publish(ARGV[i]) end
if redis.call('SREM', KEYS[1], key) == 1 and ARGV[5] ~= '' then publish(ARGV[5]) end
