-- ARGV: a script's text, without its first line if that holds flags.
-- Answers nil, or why it does not compile.
return (select(2, loadstring(ARGV[1], '@user_script')))
