-- imports: forms/packed/pack
-- KEYS: the stand-in, a key, its bucket. ARGV: its field, a permit.
-- Packs the key if it is plain and fits, and answers 1 if so.
return pack(KEYS[2], KEYS[3], ARGV[1], ARGV[2], true) and 1 or 0
