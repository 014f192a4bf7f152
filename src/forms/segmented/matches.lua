-- KEYS: a segment. ARGV: an element.
-- Gives the element's indexes in it, or nil if the segment is gone.
if redis.call('TYPE', KEYS[1]).ok ~= 'list' then return nil end
return redis.call('LPOS', KEYS[1], ARGV[1], 'COUNT', 0)
