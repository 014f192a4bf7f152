-- imports: parts/descriptor forms/segmented/list forms/segmented/directory
-- One list, as in list.lua. Further ARGV: the side, a segment's id, skip and count, then its elements, the
-- innermost first.
-- Moves the segment into that end and gives 1, or gives 0 if it does not lie next to it.
local list = open(1)
if not list then return outdated end
local side = ARGV[2]
if not is_same(segments_at(list, side, 1)[1], ARGV[3], ARGV[4], ARGV[5]) then return 0 end
-- A pop is gathering more than the end held, and a new segment would undo its work.
if redis.call('EXISTS', list[side]) == 1 then redis.call('HSET', list.notes, side, now() + 1000) end
local failure = push(side == 'LEFT' and 'RPUSH' or 'LPUSH', list[side], 6)
if failure then return failure end
forget(list, ARGV[3])
extend(list, side, -ARGV[5])
return 1
