-- Runs the command that follows the arguments of open.lua, and keeps its reply.
local reply = redis.pcall(unpack(ARGV, 2 * ARGV[1] + 2))
