-- Arguments: a count of sightings; the sightings; the places of the lease's claims,
-- as far as its client knows them.
local now, firstPlace = clock(), 3 + 3 * ARGV[2]
leave(ARGV, firstPlace, #ARGV)
if checkLease() then applyReports(3, firstPlace - 1, now) end
if stampOf(lease) then endLeases({lease}) end
local history = call('HGET', server, 'history')
-- The hash stays. Its serial keeps tokens rising if the clock goes back, and
-- without its history each idle spell would look like a new promotion or restart.
if history and call('ZCARD', leases) == 1 and intact(history) and tonumber(call('HGET', server, 'resume')) < now then
  call('UNLINK', leases, index, marks)
end
return 1
