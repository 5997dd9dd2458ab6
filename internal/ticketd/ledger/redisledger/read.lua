-- KEYS: the ledger.
-- ARGV: position, most entries, payload bytes at which to stop.
-- Returns the head, the deadline, the id at the position, then the records
-- after it. What is missing comes back empty.
local after, most, room = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local state = redis.call('HMGET', KEYS[1], 'head', 'id', 'deadline')
local head = tonumber(state[1]) or 0
local reply = {state[1] or '0', state[3] or '0', state[2] or ''}
if after < head then
  reply[3] = string.sub(redis.call('HGET', KEYS[1], ARGV[1]) or '', 1, 16)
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
