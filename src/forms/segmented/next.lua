-- imports: forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: a segment's id, or ''.
-- Gives a page of segments, starting with that one; with the first, if the directory does not name it.
local list = open(1)
if not list then return outdated end
local first = redis.call('ZRANK', list.directory, ARGV[2]) or 0
return page_at(list, 'LEFT', first, redis.call('ZCARD', list.directory) - 2)
