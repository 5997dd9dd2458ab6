-- Arguments: name. Reply: the time, the pause, and each claim's place, after "b" if it is broken and "-" if not.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)
local reply = {now, pause}
for i, place in ipairs(queue(ARGV[2])) do
  reply[i + 2] = sub(call('HGET', marks, place) or '-', 1, 1) .. place
end
return reply
