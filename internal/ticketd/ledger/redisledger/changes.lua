-- KEYS: the shard's log. The ledgers that it names are in the same slot.
-- ARGV: the start of their keys, position, most changes, payload bytes at which
-- to stop (0 for no payloads).
-- Returns the clock in milliseconds, the log's length, its last change, the
-- change at the position, then each later change and its entry's record. What
-- is missing comes back empty.
local after, most, room = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local now, length = redis.call('TIME'), redis.call('LLEN', KEYS[1])
local last = redis.call('LINDEX', KEYS[1], -1) or ''
local reply = {string.format('%s%03d', now[1], math.floor(now[2] / 1000)), string.format('%d', length), last, last}
if after >= length then
  return reply
end
-- Indexes count from the end, which is near.
reply[4] = after > 0 and redis.call('LINDEX', KEYS[1], after - 1 - length) or ''
if most == 0 then
  return reply
end
local payloads = room > 0
for _, change in ipairs(redis.call('LRANGE', KEYS[1], after - length, math.min(after + most, length) - 1 - length)) do
  local position, name = string.match(change, '^%+(%d+) (.*)', 25)
  local record = payloads and name and redis.call('HGET', ARGV[1] .. name, position) or ''
  reply[#reply + 1] = change
  reply[#reply + 1] = record
  room = room - math.max(#record - 20, 0)
  if payloads and room <= 0 then
    break
  end
end
return reply
