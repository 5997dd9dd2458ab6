-- Arguments: name. Reply: the time, the pause, and each claim's record after "b" or "-".
local now, pause = enter()
if not now then return EXPIRED end
reap(now)
local reply = {now, pause}
for i, place in ipairs(queue(ARGV[2])) do
  local key = sub(place, #ARGV[2] + 19, #ARGV[2] + 70)
  local found = call('HMGET', claims, key, 'b' .. key)
  reply[i + 2] = (found[2] and 'b' or '-') .. found[1]
end
return reply
