-- imports: forms/segmented/directory forms/segmented/jobs
-- Leaves of a list's `total` elements those from `from` up to `to`, which must be some, without reading a segment. Gives
-- the ids of the segments that have gone. It may leave a job.
local function keep(list, total, from, to)
  local middle = list.last - list.first
  -- Takes the ends' share of `count` elements, and gives the middle's.
  local function cut(side, count)
    if count == 0 then return 0 end
    face(list, side)
    count = count - shorten(list[side], side, count)
    local inner = math.min(count, middle)
    middle = middle - inner
    if count > inner then shorten(list[opposite[side]], side, count - inner) end
    return inner
  end
  local left = cut('LEFT', from)
  local right = cut('RIGHT', total - to)
  return left + right > 0 and trim(list, left, right) or {}
end
