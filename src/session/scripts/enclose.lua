-- What a script is to see as `_G`, so that neither that nor the code that it compiles reaches the real `redis`. The second
-- answer completes it, with what Redis does not offer while a library loads.
local function enclose(shadow)
  local own = {redis = shadow, server = shadow}
  own._G = own
  function own.getfenv() return own end
  function own.loadstring(text, name)
    local code, fault = loadstring(text, name)
    if not code then return nil, fault end
    code = loadstring('local redis, server, _G, load, loadstring, getfenv = ... return function(...) ' .. text .. '\nend', name or text)
    return code(shadow, shadow, own, own.load, own.loadstring, own.getfenv)
  end
  function own.load(read, name)
    local pieces = {}
    for piece in read do
      if piece == '' then break end
      pieces[#pieces + 1] = piece
    end
    return own.loadstring(table.concat(pieces), name)
  end
  local function complete()
    local withheld = {redis = true, server = true, _G = true, getfenv = true, load = true, loadstring = true}
    setmetatable(own, {__index = function(_, name) return not withheld[name] and _G[name] or nil end, __metatable = false})
  end
  return own, complete
end
