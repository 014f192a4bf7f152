-- imports: parts/descriptor forms/grouped/mirror_state
-- KEYS: as in mirror_state.lua.
-- Answers the time in ms, a ticket that is no lower than any given for this key before, and the key's state.
local time = redis.call('TIME')
return {now(), string.format('%.0f', math.max(time[1] * 1000000 + time[2], (latest or 0) + 1)), state}
