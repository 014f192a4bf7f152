-- imports: parts/descriptor parts/sighting
-- KEYS: the key; the slot's never-key, if subscribers are not to hear of a change of the expiry.
-- ARGV: the expected descriptor, the new one, a deadline or '', the expiry, '1' if a seal follows the other keys.
-- Compare-and-set: gives the new sighting, or nil with nothing changed.
if descriptor(KEYS[1]) ~= ARGV[1] or is_past(ARGV[3]) or lacks_seal(ARGV[5]) then return nil end
write_descriptor(KEYS[1], ARGV[2])
if KEYS[2] then set_expiry_quietly(KEYS[1], ARGV[4], KEYS[2]) else set_expiry(KEYS[1], ARGV[4], true) end
return sighting(KEYS[1])
