-- Arguments: name, and a claim's key or none. Reply: the pause, and the places up to and with that claim's.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)
return {pause, queue(ARGV[2], ARGV[3])}
