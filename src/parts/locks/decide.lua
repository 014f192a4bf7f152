-- KEYS: a ticket. ARGV: '1' to void it even while its owner keeps it open.
-- Answers 'open', the list of a used one, or 'void'. A void one never opens again.
local state = redis.call('GET', KEYS[1])
if state and (state ~= 'open' or ARGV[1] ~= '1') then return state end
redis.call('SET', KEYS[1], 'void', 'PX', 60000)
return 'void'
