-- KEYS: the ledger, its shard's names, its shard's deadlines.
-- ARGV: name, expected position, expected id, deadline, then the records.
local name, after, after_id, deadline = ARGV[1], tonumber(ARGV[2]), ARGV[3], ARGV[4]
local state = redis.call('HMGET', KEYS[1], 'head', 'id', 'deadline')
local head = tonumber(state[1]) or 0
if head ~= after or (head > 0 and state[2] ~= after_id) then
  return 0
end

local fields = {'head', head + #ARGV - 4, 'id', string.sub(ARGV[#ARGV], 1, 16), 'deadline', deadline}
for i = 5, #ARGV do
  fields[#fields + 1] = head + i - 4
  fields[#fields + 1] = ARGV[i]
end
-- A full Redis refuses only a script's first write, so it refuses all or none.
redis.call('HSET', KEYS[1], unpack(fields))
if head == 0 then
  redis.call('ZADD', KEYS[2], 0, name)
end
if deadline ~= state[3] then
  if deadline == '0' then
    redis.call('ZREM', KEYS[3], name)
  else
    redis.call('ZADD', KEYS[3], deadline, name)
  end
end
return 1
