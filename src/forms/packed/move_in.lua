-- imports: forms/packed/pack
-- KEYS: the stand-in, a key, its bucket. ARGV: its field, a permit, and 1 to ignore one_way.lua.
-- Packs the key if it is plain and fits, and answers 1 if so.
return pack(KEYS[2], KEYS[3], ARGV[1], ARGV[2], ARGV[3] == '1') and 1 or 0
