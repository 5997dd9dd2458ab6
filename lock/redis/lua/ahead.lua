-- Arguments: name, and a claim's key or none. Reply: the pause, and the places.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)
local mine = ARGV[3] and call('HGET', claims, ARGV[3])
if mine == false then return GONE end
return {pause, table.concat(queue(ARGV[2], mine and (split(mine))), '\n')}
