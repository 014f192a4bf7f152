-- imports: forms/bucketed/sorted/bucket
-- Byte by byte, as Redis orders members. Lua's own `<` follows the node's locale.
local function precedes(a, b)
  for i = 1, math.min(#a, #b) do
    local x, y = string.byte(a, i), string.byte(b, i)
    if x ~= y then return x < y end
  end
  return #a < #b
end

-- How many of the bucket's members lie before the cut on that side, 'before' or 'after', of a member that need not be
-- there. Takes logarithmic time, also within a run of equal scores.
local function rank_of(side, score, member)
  local from = redis.call('ZCOUNT', key, '-inf', '(' .. score)
  local to = from + redis.call('ZCOUNT', key, score, score)
  while from < to do
    local middle = math.floor((from + to) / 2)
    local other = redis.call('ZRANGE', key, middle, middle)[1]
    if other == member then return side == 'after' and middle + 1 or middle end
    if precedes(other, member) then from = middle + 1 else to = middle end
  end
  return from
end
