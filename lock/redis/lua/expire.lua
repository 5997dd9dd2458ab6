-- Arguments: sightings whose time is up.
local now = checkLease()
if not now then return EXPIRED end
applyReports(2, #ARGV, now)
return 1
