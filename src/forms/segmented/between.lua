-- imports: forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: the ids of two segments.
-- Gives the next page of segments after the first, as far as the second; none if either has left the directory.
local list = open(1)
if not list then return outdated end
local after, last = redis.call('ZRANK', list.directory, ARGV[2]), redis.call('ZRANK', list.directory, ARGV[3])
return after and last and page_at(list, 'LEFT', after + 1, last) or {}
