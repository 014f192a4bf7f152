-- Replaces the record, unless someone else has since it was read.
-- KEYS: the record. ARGV: the start of the text that was read (empty if there was none), the offset of the
-- last byte of such a start, and the new text.
-- Gives 1 if it was replaced.
if redis.call('GETRANGE', KEYS[1], 0, ARGV[2]) ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[3])
return 1
