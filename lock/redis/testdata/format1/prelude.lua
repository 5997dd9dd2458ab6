-- Every script on leases and queues starts with this file. Times are the
-- server's, in microseconds, which a double holds exactly.
--
--   server  hash    what is known of the Redis process, the last serial, and for each lease:
--                   "sent:" its last commit's number, "held:" how many claims it has, "ttl:"
--   leases  zset    lease -> when it expires
--   index   zset    each claim's place, in byte order
--   marks   hash    place -> "b" if it is broken or "-", then the leases that await it
--
-- A place is name "\0" key shape "\n" note, so a queue is a range of the index.
-- A key is the claim's serial (16 digits), its lease (16 bytes) and its id (36).
-- Each of the last three also holds "", so that it never empties and loses its expiry.
local call, sub, find = redis.call, string.sub, string.find
local server, leases, index, marks = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local lease = ARGV[1]
local EXPIRED = {err = 'EXPIRED lease'}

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

local function keyOf(place)
  local at = find(place, '\0', 1, true)
  return sub(place, at + 1, at + 68)
end

local function ownerOf(key)
  return sub(key, 17, 32)
end

-- queue lists the places of a name, up to and with the given key, if any.
local function queue(name, last)
  return call('ZRANGEBYLEX', index, '(' .. name, last and '(' .. name .. '\0' .. last .. '~' or '(' .. name .. '\1')
end

local function placeOf(name, key)
  local start = name .. '\0' .. key
  return call('ZRANGEBYLEX', index, '(' .. start, '(' .. start .. '~')[1]
end

-- remove takes places[first..last] out, wakes those who await them, and returns how many were there.
local function remove(places, first, last)
  for i, mark in ipairs(call('HMGET', marks, unpack(places, first, last))) do
    if mark then
      local place = places[first + i - 1]
      call('HDEL', marks, place)
      for at = 2, #mark, 16 do tell(sub(mark, at, at + 15), 'w' .. keyOf(place)) end
    end
  end
  return call('ZREM', index, unpack(places, first, last))
end

-- leave is remove for the caller's own claims.
local function leave(places, first, last)
  for from = first, last, 1000 do -- unpack has a limit
    local removed = remove(places, from, math.min(from + 999, last))
    if removed > 0 then call('HINCRBY', server, 'held:' .. lease, -removed) end
  end
end

-- purge reads the whole index for the claims of some leases. An index by lease
-- would spare a crash this, and slow every lock.
local function purge(owners)
  local page = {''}
  repeat
    page = call('ZRANGEBYLEX', index, '(' .. page[#page], '+', 'LIMIT', '0', '1000')
    local theirs = {}
    for _, place in ipairs(page) do
      if owners[ownerOf(keyOf(place))] then theirs[#theirs + 1] = place end
    end
    if theirs[1] then remove(theirs, 1, #theirs) end
  until #page < 1000
end

-- finish ends a list of leases.
local function finish(owners)
  local holding = {}
  for _, owner in ipairs(owners) do
    if call('HGET', server, 'held:' .. owner) ~= '0' then holding[owner] = true end
  end
  if next(holding) then purge(holding) end
  for _, owner in ipairs(owners) do
    call('ZREM', leases, owner)
    call('HDEL', server, 'sent:' .. owner, 'held:' .. owner, 'ttl:' .. owner)
  end
end

-- reap ends all expired leases at once, so that every claim left is live.
local function reap(now)
  local dead = call('ZRANGEBYSCORE', leases, '1', now)
  finish(dead)
  return dead[1] ~= nil
end

-- intact reports whether the keys have every write that was ever acknowledged.
-- The replication id changes at each restart and promotion, and also, without
-- harm, when the first replica comes or the last has long gone.
local function intact(history)
  if call('EXISTS', server, leases, index, marks) < 4 then return false end
  local replication = call('INFO', 'replication')
  if find(replication, 'master_replid:' .. history, 1, true) then return true end
  if not find(replication, 'master_replid2:0+\r') then return false end
  local run, was = info('server', 'run_id'), call('HMGET', server, 'run', 'durable')
  if run ~= was[1] and not (was[2] == '1' and info('persistence', 'aof_enabled') == '1') then return false end
  call('HSET', server, 'run', run, 'history', info('replication', 'master_replid'))
  return true
end

-- enter returns nothing unless the caller's lease is alive. Otherwise it returns
-- the time, how long all grants must yet wait, the last serial, and the lease's last commit.
local function enter()
  local state = call('HMGET', server, 'history', 'resume', 'serial', 'sent:' .. lease)
  local now = clock()
  if state[1] and tonumber(call('ZSCORE', leases, lease) or 0) > now and intact(state[1]) then
    return now, math.max(state[2] - now, 0), state[3], tonumber(state[4])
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

