-- Every script on leases and queues starts with this file. Times are the
-- server's, in microseconds, which a double holds exactly.
--
--   server  hash    what is known of the Redis process, the last serial, and for each lease:
--                   "sent:" its last commit's number, "held:" how many claims it has,
--                   "ttl:" its length, and "left:" (see leases.lua)
--   leases  zset    lease -> its stamp, which is when it runs out by the server's clock
--   index   zset    each claim's place, in byte order
--   marks   hash    place -> "b" if it is broken or "-", then the leases that await it
--
-- A place is name "\0" key shape "\n" note, so a queue is a range of the index.
-- A key is the claim's serial (16 digits), its lease (16 bytes) and its id (36).
-- Each of the last three also holds "", so that a key is missing only if it was lost,
-- or if the last client has closed. The first stays for good.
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

local function notify(owner, message)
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

-- flagOverdue puts "\1" before each place whose lease has run out by the server's clock.
local function flagOverdue(places, now)
  if call('ZCOUNT', leases, '1', now) == 0 then return places end
  for i, place in ipairs(places) do
    if tonumber(call('ZSCORE', leases, ownerOf(keyOf(place)))) <= now then places[i] = '\1' .. place end
  end
  return places
end

-- remove takes places[first..last] out, wakes those who await them, and returns how many were there.
-- If beforeWaking is given, it is called with each awaited place once they are all out.
local function remove(places, first, last, beforeWaking)
  local removed = call('ZREM', index, unpack(places, first, last))
  for i, mark in ipairs(call('HMGET', marks, unpack(places, first, last))) do
    if mark then
      local place = places[first + i - 1]
      if beforeWaking then beforeWaking(place) end
      call('HDEL', marks, place)
      for at = 2, #mark, 16 do notify(sub(mark, at, at + 15), 'w' .. keyOf(place)) end
    end
  end
  return removed
end

-- leave is remove for the caller's own claims.
local function leave(places, first, last, beforeWaking)
  for from = first, last, 1000 do -- unpack has a limit
    local removed = remove(places, from, math.min(from + 999, last), beforeWaking)
    if removed > 0 then call('HINCRBY', server, 'held:' .. lease, -removed) end
  end
end

-- recordServer notes which process this is, and whether a replica may have a copy of the keys.
local function recordServer()
  call('HSET', server, 'run', info('server', 'run_id'), 'history', info('replication', 'master_replid'),
    'replicated', info('replication', 'repl_backlog_active'))
end

-- forgotNothing reports whether the server has every write that was acknowledged since
-- history was its replication id. That id changes at each restart and promotion, and
-- also, without harm, when the first replica comes or the last has long gone.
--
-- A restart is harmless if every write was synced, unless there was a replica: this may
-- be that replica, since the restart would have wiped out the trace of its promotion.
local function forgotNothing(history)
  local replication = call('INFO', 'replication')
  if find(replication, 'master_replid:' .. history, 1, true) then return true end
  if not find(replication, 'master_replid2:0+\r') then return false end
  local was = call('HMGET', server, 'run', 'durable', 'replicated')
  local restartIsHarmless = was[2] == '1' and was[3] ~= '1' and info('persistence', 'aof_enabled') == '1'
  if info('server', 'run_id') ~= was[1] and not restartIsHarmless then return false end
  recordServer()
  return true
end

-- intact reports whether the keys have every write that was ever acknowledged.
local function intact(history)
  return call('EXISTS', server, leases, index, marks) == 4 and forgotNothing(history)
end

-- checkLease returns nothing unless the caller's lease exists. Otherwise it returns the
-- time, 1 if grants are paused or else 0, the last serial, and the lease's last commit.
local function checkLease()
  local state = call('HMGET', server, 'history', 'ttl:pause', 'serial', 'sent:' .. lease)
  if state[1] and state[4] and intact(state[1]) then
    return clock(), state[2] and 1 or 0, state[3], tonumber(state[4])
  end
end

