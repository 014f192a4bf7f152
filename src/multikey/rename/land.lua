-- imports: parts/descriptor parts/sighting parts/field_expiry forms/stores/site
-- KEYS: as in site.lua; the staged key; the ticket, if one is needed. ARGV: as in site.lua; '1' to replace a value;
-- the expected descriptor or ''; the new descriptor or ''; a deadline; the expiry; '1' if the new value is plain;
-- its dump, or '' if it is staged already; the used ticket's TTL, if it is to have one.
-- Gives the name its new value and uses up the ticket, in one step, and answers 'landed'. A split key gets the
-- value as its successor. After any other answer nothing has changed.
local staged, ticket = KEYS[4], KEYS[5]
local expected, next_text, expiry, is_plain, dump = ARGV[5], ARGV[6], ARGV[8], ARGV[9] == '1', ARGV[10]
if ticket and redis.call('GET', ticket) ~= 'open' or is_past(ARGV[7]) then return {'late'} end
if not field and (descriptor(key) or '') ~= expected then return {'changed'} end
if ARGV[4] ~= '1' and value_type() ~= 'none' then return {'exists'} end
if field and key_type() ~= 'hash' and key_type() ~= 'none' then
  return {'refused', 'ERR the name before the last separator of the destination holds another type than a hash'}
end
if dump ~= '' then
  local reply = redis.pcall('RESTORE', staged, 0, dump)
  if reply.err then return {'refused', reply.err} end
elseif is_plain and redis.call('EXISTS', staged) == 0 then
  return {'late'}
end

if field then
  -- An object that ended when its last field was taken comes back with it, TTL and all.
  local object_expiry = key_type() == 'none' and expiry_of(staged, '') or 'keep'
  redis.call('HSET', key, field, redis.call('GET', staged))
  set_expiry(key, object_expiry)
  local own = expiry_of(staged, '')
  if has_field_ttls and own ~= 'none' and own ~= expiry_of(key, '') then
    redis.call('HPEXPIREAT', key, own, 'FIELDS', 1, field)
  end
  redis.call('UNLINK', staged)
elseif expected ~= '' then
  write_descriptor(key, next_text)
  set_expiry_quietly(key, 'none', KEYS[3])
elseif not is_plain then
  put_descriptor(key, next_text, expiry, KEYS[3])
else
  redis.call('HDEL', bucket, packed_as)
  take_name(staged, key, expiry)
end
if ticket then redis.call('SET', ticket, 'used') end
if ARGV[11] then redis.call('PEXPIRE', ticket, ARGV[11]) end
return {'landed'}
