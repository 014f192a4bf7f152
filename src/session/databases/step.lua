-- imports: session/databases/listing
-- KEYS: a database's never-keys. ARGV: a cursor; a pattern; '1' to remove the keys that it finds.
-- One step of a scan. Answers the next cursor and, unless they were removed, the keys.
local commands, unlink = listings()
local page = commands.scan{'SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', '1000'}
if ARGV[3] ~= '1' or page.err then return page end
unlink(page[2])
return {page[1], {}}
