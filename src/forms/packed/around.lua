-- imports: parts/descriptor forms/packed/pack forms/packed/open forms/packed/call forms/packed/close
-- KEYS and ARGV: as in open.lua, then a command. Runs it on plain copies of its keys, and packs them again.
return reply
