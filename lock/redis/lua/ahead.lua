-- Arguments: name, and a claim's key or none.
-- Reply: whether grants are paused, and the places up to and with that claim's.
local now, paused = checkLease()
if not now then return EXPIRED end
return {paused, flagOverdue(queue(ARGV[2], ARGV[3]), now)}
