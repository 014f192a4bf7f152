-- imports: parts/sighting
-- KEYS: a ticket; if a split key of its slot gets another expiry, that key, and the never-key if that is to be quiet.
-- ARGV: the list of the written locks; then the key's expected descriptor, its new one and its expiry.
-- Uses up the ticket and answers 1, or 0 with nothing changed.
if redis.call('GET', KEYS[1]) ~= 'open' or (KEYS[2] and descriptor(KEYS[2]) ~= ARGV[2]) then return 0 end
redis.call('SET', KEYS[1], ARGV[1])
if KEYS[2] then
  write_descriptor(KEYS[2], ARGV[3])
  if KEYS[3] then set_expiry_quietly(KEYS[2], ARGV[4], KEYS[3]) else set_expiry(KEYS[2], ARGV[4], true) end
end
return 1
