-- The names of the four parts of a split list in the slot of KEYS[1], the never-key, by its descriptor; none for
-- anything else. A transaction works on a copy of each, whose name ends in `:new`.
local function list_parts(text)
  local rule, id = string.match(text or '', '^1 stable list/(%d+)/(%x+)/')
  if not rule then return {} end
  local stem = 'keyfan:' .. rule .. ':' .. string.match(KEYS[1], '%b{}') .. ':' .. id .. ':'
  return {stem .. 0, stem .. 16384, stem .. 32768, stem .. 49152}
end
