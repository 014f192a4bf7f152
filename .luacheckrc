-- For the assembled scripts, as Redis runs them.
std = 'lua51'
globals = {'KEYS', 'ARGV'}
read_globals = {'redis', 'bit', 'cjson', 'cmsgpack', 'struct'}
max_line_length = false
-- An import brings names that a script need not use, and that its own may hide.
ignore = {'211', '4..'}
