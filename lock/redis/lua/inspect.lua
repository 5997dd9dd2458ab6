-- Arguments: name. Reply: the time, whether grants are paused, and each claim's
-- place, after "b" if it is broken and "-" if not.
local now, paused = checkLease()
if not now then return EXPIRED end
local reply, flagged = {now, paused}, flagOverdue(queue(ARGV[2]), now)
for i, place in ipairs(queue(ARGV[2])) do
  reply[i + 2] = sub(call('HGET', marks, place) or '-', 1, 1) .. flagged[i]
end
return reply
