-- KEYS: the stand-in, a key, its bucket. ARGV: its field, any error to give instead of overwriting a hash, then a SET or one
-- of its kin that has no condition and leaves the key unfit to pack.
if ARGV[2] ~= '' and redis.call('TYPE', KEYS[2]).ok == 'hash' then return {err = ARGV[2]} end
local reply = redis.pcall(unpack(ARGV, 3))
if reply.ok then redis.call('HDEL', KEYS[3], ARGV[1]) end
return reply
