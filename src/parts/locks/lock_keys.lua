-- imports: parts/sighting parts/locks/list_parts
-- KEYS: the slot's never-key, then each key with the names of its old and its new value. ARGV: the lock's text, then for
-- each key 'r', 'w', or 'd' for the descriptor of a split list or string; in capitals if it is locked already.
-- Locks plain or absent keys and such descriptors, and gives all but 'r' a copy to work on. Answers the least TTL
-- that one had, or -1. With nothing changed, it
-- answers the descriptor of a key that is split or locked by another, or '' if a lock is lost or a descriptor is gone.
local lock, texts, least = ARGV[1], {}, -1
for i = 2, #ARGV do
  local key = KEYS[3 * i - 4]
  local text = descriptor(key)
  if ARGV[i] == 'd' then
    local expires = string.match(text or '', ' expires=(%d+)')
    local is_cut = expires and tonumber(expires) < redis.call('PEXPIRETIME', key) and redis.call('PTTL', key) <= 1000
    local is_string = string.find(text or '', '^1 stable string/') or string.find(text or '', '^1 moving string/')
    if is_cut or not (is_string or list_parts(text)[1]) then return text or '' end
  elseif text ~= lock .. ' r' and text ~= lock .. ' w' and (text or ARGV[i] ~= string.lower(ARGV[i])) then
    return text or ''
  end
  texts[i] = text
end
for i = 2, #ARGV do
  local key, old, new = KEYS[3 * i - 4], KEYS[3 * i - 3], KEYS[3 * i - 2]
  local wanted = lock .. (string.lower(ARGV[i]) == 'r' and ' r' or ' w')
  if texts[i] ~= wanted then
    local is_mine, ttl = texts[i] == lock .. ' r', redis.call('PTTL', key)
    if ttl >= 0 and (least < 0 or ttl < least) then least = ttl end
    if wanted == lock .. ' w' then redis.call('COPY', is_mine and old or key, new) end
    for _, part in ipairs(list_parts(texts[i])) do
      redis.call('UNLINK', part .. ':new')
      redis.call('COPY', part, part .. ':new')
    end
    -- The copy's TTL is changed by commands as they are, so it alone must count.
    if ARGV[i] == 'd' then write_descriptor(new, (string.gsub(texts[i], ' expires=%d+', ''))) end
    if not is_mine and redis.call('EXISTS', key) == 1 then redis.call('RENAME', key, old) end
    put_descriptor(key, wanted, 'none', KEYS[1])
  end
end
return math.min(least, 2 ^ 31)
