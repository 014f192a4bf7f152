-- imports: forms/segmented/list
-- One list, as in list.lua. Further ARGV: LEFT or RIGHT, then any number of elements.
-- Pushes them and gives the list's length.
local list = open(1, true)
if not list then return outdated end
return push(ARGV[2] == 'LEFT' and 'LPUSH' or 'RPUSH', list[ARGV[2]], 3) or length(list)
