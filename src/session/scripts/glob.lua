-- Whether a text matches a pattern of KEYS.
local function glob(pattern, text)
  local byte = string.byte
  local function past_one(at, c)
    local own = byte(pattern, at)
    if own == 92 and at < #pattern then return byte(pattern, at + 1) == c and at + 2 end
    if own ~= 91 then return (own == 63 or own == c) and at + 1 end
    local is_negated, is_listed = byte(pattern, at + 1) == 94, false
    at = at + (is_negated and 2 or 1)
    while at <= #pattern and byte(pattern, at) ~= 93 do
      local first, second, third = byte(pattern, at, at + 2)
      if first == 92 and second then
        is_listed, at = is_listed or second == c, at + 2
      elseif second == 45 and third then
        is_listed, at = is_listed or c >= math.min(first, third) and c <= math.max(first, third), at + 3
      else
        is_listed, at = is_listed or first == c, at + 1
      end
    end
    return is_listed ~= is_negated and at + 1
  end

  local at, next_byte, after_star, tried_from = 1, 1, nil, nil
  while next_byte <= #text do
    if byte(pattern, at) == 42 then
      if at == #pattern then return true end
      at, after_star, tried_from = at + 1, at + 1, next_byte
    else
      at, next_byte = past_one(at, byte(text, next_byte)), next_byte + 1
      if not at and not after_star then return false end
      if not at then at, next_byte, tried_from = after_star, tried_from + 1, tried_from + 1 end
    end
  end
  return string.find(pattern, '^%**$', at) ~= nil
end
