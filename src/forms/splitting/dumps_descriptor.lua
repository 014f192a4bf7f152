-- imports: parts/descriptor
-- KEYS: a stand-in. ARGV: what DUMP gave. Answers 1 if that is a descriptor.
redis.pcall('RESTORE', KEYS[1], 0, ARGV[1])
local text = descriptor(KEYS[1])
redis.call('UNLINK', KEYS[1])
return text and 1 or 0
