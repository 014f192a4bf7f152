-- imports: forms/grouped/plain
-- KEYS: a key, its seal, its slot's mirrors. ARGV: the seal's life in ms.
-- Answers the key's plain form. From now on that changes only by going, unless it is pinned.
redis.call('SET', KEYS[2], 1, 'PX', ARGV[1])
return plain_form(KEYS[1], KEYS[3])
