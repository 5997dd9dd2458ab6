-- Arguments: a count of sightings; the sightings; the places of the lease's claims,
-- as far as its client knows them.
local now, firstPlace = clock(), 3 + 3 * ARGV[2]
leave(ARGV, firstPlace, #ARGV)
if checkLease() then applyReports(3, firstPlace - 1, now) end
if stampOf(lease) then endLeases({lease}) end
local history = call('HGET', server, 'history')
if history and call('ZCARD', leases) == 1 and intact(history) then
  local state = call('HMGET', server, 'promoted', 'resume', 'serial')
  if tonumber(state[2]) < now then
    call('UNLINK', unpack(KEYS, state[1] and 2 or 1))
    -- The clock has gone back, so the next serial cannot come from it.
    if tonumber(state[3]) > now then call('HSET', server, 'serial', state[3]) end
  end
end
return 1
