-- imports: parts/descriptor parts/sighting
-- KEYS: a script's keys. ARGV: 1 to break a WATCH, else 0; then the places of the keys that may be split.
-- Gives the place of the first that is split, or 0. To break a WATCH, it writes that descriptor again as it is.
for i = 2, #ARGV do
  local place = tonumber(ARGV[i])
  local text = descriptor(KEYS[place])
  if text then
    if ARGV[1] == '1' then write_descriptor(KEYS[place], text) end
    return place
  end
end
return 0
