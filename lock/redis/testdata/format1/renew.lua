-- Arguments: ttl.
local now = enter()
if not now then return EXPIRED end
reap(now)
extend(now, ARGV[2])
return 1
