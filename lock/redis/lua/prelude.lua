-- Every script on leases and queues starts with this file. Times are the
-- server's, in microseconds, which a double holds exactly.
--
--   server  hash    what is known of the Redis process, and the last serial
--   leases  zset    lease -> when it expires
--   claims  hash    key -> place "\n" leases that await it "\n" mark ("b" if broken, or "-") note
--   index   zset    in byte order: each claim's place, and "o" key
--
-- A claim's key is its lease (16 bytes) and its id (36). Its place is
-- "q" name "\0" serial (16 digits) key shape, so a queue is a range of the index.
-- Each of the last three also holds "", so that it never empties and loses its expiry.
local call, sub, find = redis.call, string.sub, string.find
local server, leases, claims, index = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local lease = ARGV[1]
local EXPIRED, GONE = {err = 'EXPIRED lease'}, {err = 'GONE claim'}

local function clock()
  local time = call('TIME')
  return time[1] * 1e6 + time[2]
end

local function info(section, field)
  return string.match(call('INFO', section), '\n' .. field .. ':(%w+)')
end

local function tell(owner, message)
  call('PUBLISH', leases .. ':' .. owner, message)
end

local function wake(watchers, key)
  for at = 1, #watchers, 16 do
    tell(sub(watchers, at, at + 15), 'w' .. key)
  end
end

-- split returns a record's place, its watchers, and its mark with the note.
local function split(record)
  local first = find(record, '\n', 1, true)
  local second = find(record, '\n', first + 1, true)
  return sub(record, 1, first - 1), sub(record, first + 1, second - 1), sub(record, second + 1)
end

local function store(key, place, watchers, marked)
  call('HSET', claims, key, place .. '\n' .. watchers .. '\n' .. marked)
end

local function reshape(place, shape)
  return sub(place, 1, find(place, '\0', 1, true) + 16 + 52) .. shape
end

-- remove takes the claims keys[first..last] out of their queues.
local function remove(keys, first, last)
  local members, n = {}, 0
  for i, record in ipairs(call('HMGET', claims, unpack(keys, first, last))) do
    if record then
      local key = keys[first + i - 1]
      local place, watchers = split(record)
      members[n + 1], members[n + 2], n = place, 'o' .. key, n + 2
      wake(watchers, key)
    end
  end
  if n > 0 then
    call('ZREM', index, unpack(members))
    call('HDEL', claims, unpack(keys, first, last))
  end
end

local function keysOf(owner)
  local keys = call('ZRANGEBYLEX', index, '[o' .. owner, '(o' .. owner .. '~')
  for i = 1, #keys do keys[i] = sub(keys[i], 2) end
  return keys
end

local function finish(owner)
  local keys = keysOf(owner)
  for first = 1, #keys, 1000 do -- unpack has a limit
    remove(keys, first, math.min(first + 999, #keys))
  end
  call('ZREM', leases, owner)
  call('HDEL', server, 'ttl:' .. owner)
end

-- reap ends all expired leases at once, so that every claim left is live.
local function reap(now)
  local dead = call('ZRANGEBYSCORE', leases, '1', now)
  for i = 1, #dead do finish(dead[i]) end
  return dead[1] ~= nil
end

-- intact reports whether the keys have every write that was ever acknowledged.
-- The replication id changes at each restart and promotion, and also, without
-- harm, when the first replica comes or the last has long gone.
local function intact(history)
  if call('EXISTS', server, leases, claims, index) < 4 then return false end
  local replication = call('INFO', 'replication')
  if find(replication, 'master_replid:' .. history, 1, true) then return true end
  if not find(replication, 'master_replid2:0+\r') then return false end
  local run, was = info('server', 'run_id'), call('HMGET', server, 'run', 'durable')
  if run ~= was[1] and not (was[2] == '1' and info('persistence', 'aof_enabled') == '1') then return false end
  call('HSET', server, 'run', run, 'history', info('replication', 'master_replid'))
  return true
end

-- enter returns nothing unless the caller's lease is alive. Otherwise it returns
-- the time, how long all grants must yet wait, and the last serial.
local function enter()
  local state = call('HMGET', server, 'history', 'resume', 'serial')
  local now = clock()
  if state[1] and tonumber(call('ZSCORE', leases, lease) or 0) > now and intact(state[1]) then
    return now, math.max(state[2] - now, 0), state[3]
  end
end

-- extend keeps the keys as long as the last lease or pause, so crashed clients leave nothing.
local function extend(now, ttl)
  call('ZADD', leases, now + ttl, lease)
  local last = math.max(call('ZRANGE', leases, -1, -1, 'WITHSCORES')[2], call('HGET', server, 'resume'))
  last = math.ceil(last / 1000)
  for i = call('HGET', server, 'promoted') and 2 or 1, 4 do
    call('PEXPIREAT', KEYS[i], last)
  end
end

-- queue lists the places of a name, up to but without the given one.
local function queue(name, before)
  return call('ZRANGEBYLEX', index, '[q' .. name .. '\0', before and '(' .. before or '(q' .. name .. '\1')
end

