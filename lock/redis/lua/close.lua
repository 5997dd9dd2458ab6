finish(lease)
local history = call('HGET', server, 'history')
if history and call('ZCARD', leases) == 1 and intact(history) then
  local state = call('HMGET', server, 'promoted', 'resume')
  if tonumber(state[2]) < clock() then
    call('UNLINK', unpack(KEYS, state[1] and 2 or 1))
  end
end
return 1
