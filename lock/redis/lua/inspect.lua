-- Arguments: name. Reply: the time, the pause, and each claim's place, mark and note.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)
local reply = {now, pause}
for i, place in ipairs(queue(ARGV[2])) do
  local key = sub(place, #ARGV[2] + 19, #ARGV[2] + 70)
  local _, _, marked = split(call('HGET', claims, key))
  reply[i + 2] = place .. '\n' .. marked
end
return reply
