-- KEYS: a numbered database's never-keys. What the functions for scripts in it share.
local never = KEYS[1]
local prefix = string.sub(never, 1, -2) .. ':'
local function shown(name) return string.sub(name, #prefix + 1) end
