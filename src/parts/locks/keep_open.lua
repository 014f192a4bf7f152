-- KEYS: a ticket. ARGV: for how many milliseconds it is to stay open; '1' if it is new.
-- Answers 1, or 0 if it is void.
local state = redis.call('GET', KEYS[1])
if state ~= (ARGV[2] ~= '1' and 'open') then return 0 end
redis.call('SET', KEYS[1], 'open', 'PX', ARGV[1])
return 1
