-- Arguments: a count of sightings; the sightings; the places of the lease's claims,
-- as far as its client knows them.
local now, firstPlace = clock(), 3 + 3 * ARGV[2]
leave(ARGV, firstPlace, #ARGV)
if checkLease() then applyReports(3, firstPlace - 1, now) end
if stampOf(lease) then endLeases({lease}) end
local history = call('HGET', server, 'history')
if history and call('ZCARD', leases) == 1 and intact(history) then
  local state = call('HMGET', server, 'promoted', 'resume')
  if tonumber(state[2]) < now then
    call('UNLINK', unpack(KEYS, state[1] and 2 or 1))
  end
end
return 1
