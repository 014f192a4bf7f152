-- KEYS: a ticket.
-- Answers 1 if it was used. Otherwise it is void from now on.
if redis.call('GET', KEYS[1]) == 'used' then return 1 end
redis.call('UNLINK', KEYS[1])
return 0
