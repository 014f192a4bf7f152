-- imports: parts/descriptor
-- KEYS: any. Answers 1 if one of them is split or locked, and otherwise 0.
for _, key in ipairs(KEYS) do
  if descriptor(key) then return 1 end
end
return 0
