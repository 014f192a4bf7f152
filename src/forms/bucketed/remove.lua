-- Removes elements from one bucket, and tells whether that emptied it.
-- KEYS: the bucket. ARGV: the type's length command, its removal command, then the elements.
-- Returns {removed, left}, or WRONGTYPE from a fence with nothing changed. The bucket is not touched after
-- the removal, which would fail if its slot were migrating.
local before = redis.pcall(ARGV[1], KEYS[1])
if type(before) == 'table' then return before end
local removed = redis.call(ARGV[2], KEYS[1], unpack(ARGV, 3))
return {removed, before - removed}
