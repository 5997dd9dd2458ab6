-- Arguments: prefix, where to start, and a count. Reply: up to that many places.
local now = enter()
if not now then return EXPIRED end
reap(now)
return call('ZRANGEBYLEX', index, '(' .. ARGV[3], '(' .. ARGV[2] .. '\255', 'LIMIT', 0, ARGV[4])
