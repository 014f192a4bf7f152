-- imports: session/scripts/enclose
-- For a script that names one of them: answers what it is to see as `_G`, `load`, `loadstring` and `getfenv`.
local own, complete = enclose(...)
complete()
return own, own.load, own.loadstring, own.getfenv
