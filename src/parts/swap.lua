-- KEYS: the key. ARGV: the expected descriptor, the new one, a deadline or '', the expiry.
-- Compare-and-set: gives the new sighting, or nil with nothing changed.
if descriptor(KEYS[1]) ~= ARGV[1] or is_past(ARGV[3]) then return nil end
write_descriptor(KEYS[1], ARGV[2])
set_expiry(KEYS[1], ARGV[4], true)
return sighting(KEYS[1])
