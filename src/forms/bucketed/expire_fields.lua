-- KEYS: a bucket. ARGV: fields, each followed by its expiry.
-- Gives each field its expiry, and so removes one whose time has passed.
for at = 1, #ARGV, 2 do redis.call('HPEXPIREAT', KEYS[1], ARGV[at + 1], 'FIELDS', 1, ARGV[at]) end
