-- imports: parts/sighting
-- KEYS: a key. Gives its sighting.
return sighting(KEYS[1])
