-- ARGV: numbers.
-- Gives them as this server prints scores.
local printed = {}
for at, number in ipairs(ARGV) do printed[at] = {double = tonumber(number)} end
return printed
