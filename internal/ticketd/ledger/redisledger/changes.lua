-- KEYS: the shard's log. The ledgers that it names are in the same slot.
-- ARGV: the start of their keys, position, most changes, payload bytes at which
-- to stop (0 for no payloads).
-- Returns the clock in seconds and microseconds, the log's length, the change at
-- the position, then each later change and its entry's record. A position of -1
-- stands for the log's end. What is missing comes back empty.
local call, match, prefix = redis.call, string.match, ARGV[1]
local after, most, room = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply, length = call('TIME'), call('LLEN', KEYS[1])
reply[3] = string.format('%d', length)
if after < 0 or after >= length then
  reply[4] = call('LINDEX', KEYS[1], '-1') or ''
  return reply
end
-- Indexes count from the end, which is near. At position 0 the range begins before the log, where there is nothing.
local changes = after + most > 0 and call('LRANGE', KEYS[1],
  string.format('%d', after - 1 - length), string.format('%d', math.min(after + most, length) - 1 - length)) or {}
reply[4] = after > 0 and changes[1] or ''
local payloads, n = room > 0, 4
for i = after > 0 and 2 or 1, #changes do
  local record = ''
  if payloads then
    local position, name = match(changes[i], '^%+(%d+) (.*)', 25)
    record = name and call('HGET', prefix .. name, position) or ''
    room = room - math.max(#record - 20, 0)
  end
  reply[n + 1] = changes[i]
  reply[n + 2] = record
  n = n + 2
  if payloads and room <= 0 then
    break
  end
end
return reply
