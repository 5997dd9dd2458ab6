-- Arguments: ttl. Reply: sightings.
local now = checkLease()
if not now then return EXPIRED end
extend(now, ARGV[2])
return overdueSightings(now)
