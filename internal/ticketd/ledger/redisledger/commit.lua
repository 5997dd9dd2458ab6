-- KEYS: the shard's log, its deadlines, then each write's ledger.
-- ARGV: for each write its name, expected position, expected id, deadline and
-- number of entries (0 removes the ledger), the entries' records, and the changes.
-- Returns the log's length; 0 if nothing was to do; -1 if a head is elsewhere.
local writes, at = {}, 1
for k = 3, #KEYS do
  local last, id, deadline = state(KEYS[k])
  local count = tonumber(ARGV[at + 4])
  if count > 0 or last ~= '0' then
    if last ~= ARGV[at + 1] or (last ~= '0' and id ~= ARGV[at + 2]) then
      return -1
    end
    writes[#writes + 1] = {KEYS[k], at, count, deadline}
  end
  at = at + 5 + count + math.max(count, 1)
end

-- A full Redis refuses only a script's first write, so it refuses all or none.
local length = 0
for _, write in ipairs(writes) do
  local key, at, count, old_deadline = unpack(write)
  local name, after, deadline, records = ARGV[at], tonumber(ARGV[at + 1]), ARGV[at + 3], at + 4
  if count == 0 then
    redis.call('UNLINK', key)
    deadline = '0'
  else
    local fields = {'last', after + count, 'id', string.sub(ARGV[records + count], 1, 16), 'deadline', deadline}
    if after == 0 then
      fields[7], fields[8] = 'head', fence
    end
    for i = 1, count do
      fields[#fields + 1] = after + i
      fields[#fields + 1] = ARGV[records + i]
    end
    redis.call('HSET', key, unpack(fields))
  end
  if deadline ~= old_deadline then
    if deadline == '0' then
      redis.call('ZREM', KEYS[2], name)
    else
      redis.call('ZADD', KEYS[2], deadline, name)
    end
  end
  length = redis.call('RPUSH', KEYS[1], unpack(ARGV, records + count + 1, records + count + math.max(count, 1)))
end
return length
