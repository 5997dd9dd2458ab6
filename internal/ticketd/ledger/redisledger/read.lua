-- KEYS: the ledger.
-- ARGV: position, most entries, payload bytes at which to stop.
-- Returns the last position, its id, the deadline, the id at the given
-- position, then the records after it. What is missing comes back empty.
local after, most, room = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local last, id, deadline = state(KEYS[1])
if not last then
  return id
end
local head, reply = tonumber(last) or 0, {last, id, deadline, id}
if after < head then
  reply[4] = string.sub(redis.call('HGET', KEYS[1], ARGV[1]) or '', 1, 16)
end
for position = after + 1, math.min(head, after + most) do
  local record = redis.call('HGET', KEYS[1], string.format('%d', position)) or ''
  reply[#reply + 1] = record
  room = room - (#record - 20)
  if room <= 0 then
    break
  end
end
return reply
