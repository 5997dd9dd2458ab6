-- Makes each of several commits whose conditions all hold.
-- KEYS: the shard's log, its deadlines, then each write's ledger.
-- ARGV: for each commit its number of writes. For each write its name, expected
-- position, expected id, deadline and number of entries (0 removes the ledger),
-- then the position and record of each entry, and then the changes.
-- Returns the numbers, from 0, of the commits with a head that is elsewhere or
-- cannot be read.
local call, sub, KEYS, ARGV = redis.call, string.sub, KEYS, ARGV
local refusals, changes = {}, {}

-- A full Redis refuses only a script's first write, so it refuses all or none.
local function write(key, at, count, old_deadline)
  local deadline, records_end = ARGV[at + 3], at + 4 + 2 * count
  if count == 0 then
    call('UNLINK', key)
    call('HSET', key, 'head', fence, 'last', '0')
    deadline = '0'
  else
    call('HSET', key, 'last', ARGV[records_end - 1], 'id', sub(ARGV[records_end], 1, 16), unpack(ARGV, at + 5, records_end))
    if ARGV[at + 1] == '0' then
      call('HSET', key, 'head', fence, 'deadline', deadline)
    elseif deadline ~= old_deadline then
      call('HSET', key, 'deadline', deadline)
    end
  end
  if deadline ~= old_deadline then
    if deadline == '0' then
      call('ZREM', KEYS[2], ARGV[at])
    else
      call('ZADD', KEYS[2], deadline, ARGV[at])
    end
  end
  for i = 1, count == 0 and 1 or count do
    changes[#changes + 1] = ARGV[records_end + i]
  end
end

local commit, next_key, at = 0, 3, 1
while ARGV[at] do
  local first_key, pending, refused = next_key, {}, false
  next_key, at = next_key + ARGV[at], at + 1
  for k = first_key, next_key - 1 do
    local last, id, deadline = state(KEYS[k])
    local count = tonumber(ARGV[at + 4])
    if count > 0 or last ~= '0' then
      refused = refused or last ~= ARGV[at + 1] or (last ~= '0' and id ~= ARGV[at + 2])
      pending[#pending + 1] = {KEYS[k], at, count, deadline}
    end
    at = at + 5 + (count == 0 and 1 or 3 * count)
  end
  if refused then
    refusals[#refusals + 1] = commit
  else
    for i = 1, #pending do
      write(unpack(pending[i]))
    end
  end
  commit = commit + 1
end

if changes[1] then
  call('RPUSH', KEYS[1], unpack(changes))
end
return refusals
