-- Arguments: the places of the lease's claims, as far as its client knows them.
leave(ARGV, 2, #ARGV)
if call('ZSCORE', leases, lease) then finish({lease}) end
local history = call('HGET', server, 'history')
if history and call('ZCARD', leases) == 1 and intact(history) then
  local state = call('HMGET', server, 'promoted', 'resume')
  if tonumber(state[2]) < clock() then
    call('UNLINK', unpack(KEYS, state[1] and 2 or 1))
  end
end
return 1
