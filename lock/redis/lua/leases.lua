-- Follows the prelude in the scripts that extend, watch or end leases.
--
-- The server's clock can jump, so it ends no lease, and no key has an expiry.
-- Scripts reply with sightings: a lease, its stamp, and how long it has left if
-- the stamp stays. Clients time these and report back, as package expiry explains.
-- A closing client's unfinished count is kept in "left:", as the stamp and the time left.
--
-- A pause in grants is a lease named "pause", which nobody renews.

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

local function endLeases(owners)
  local holding = {}
  for _, owner in ipairs(owners) do
    if call('HGET', server, 'held:' .. owner) ~= '0' then holding[owner] = true end
  end
  if next(holding) then purge(holding) end
  for _, owner in ipairs(owners) do
    call('ZREM', leases, owner)
    call('HDEL', server, 'sent:' .. owner, 'held:' .. owner, 'ttl:' .. owner, 'left:' .. owner)
    if owner == 'pause' then call('HSET', server, 'resume', 0) end
  end
end

local function stampOf(owner)
  return tonumber(call('ZSCORE', leases, owner))
end

-- timeLeft returns how long a lease has left if it keeps its stamp, and its length.
-- The first release records a length only if that is above its max_ttl.
local function timeLeft(owner, stamp, now)
  local state = call('HMGET', server, 'ttl:' .. owner, 'left:' .. owner, 'max_ttl')
  local length = tonumber(state[1]) or math.max(state[3], stamp - now)
  local counted, left = string.match(state[2] or '', '(%d+) (%d+)')
  return tonumber(counted) == stamp and tonumber(left) or length, length
end

-- sight adds a sighting to a reply, and returns the lease's stamp and length.
local function sight(reply, owner, now)
  local stamp, n = stampOf(owner), #reply
  local left, length = timeLeft(owner, stamp, now)
  reply[n + 1], reply[n + 2], reply[n + 3] = owner, stamp, left
  return stamp, length
end

-- overdueSightings covers any pause, and the leases that have run out by the server's clock.
local function overdueSightings(now)
  local reply = {}
  for _, owner in ipairs(call('ZRANGEBYSCORE', leases, '1', now, 'LIMIT', '0', '1000')) do sight(reply, owner, now) end
  if stampOf('pause') then sight(reply, 'pause', now) end
  return reply
end

-- applyReports takes sightings that a client has timed, from ARGV[first..last].
local function applyReports(first, last, now)
  local dead = {}
  for i = first, last, 3 do
    local owner, stamp, left = ARGV[i], tonumber(ARGV[i + 1]), tonumber(ARGV[i + 2])
    if stampOf(owner) == stamp then
      if left == 0 then
        dead[#dead + 1] = owner
      elseif (stamp <= now or owner == 'pause') and left < timeLeft(owner, stamp, now) then
        call('HSET', server, 'left:' .. owner, ARGV[i + 1] .. ' ' .. ARGV[i + 2])
      end
    end
  end
  endLeases(dead)
end

-- extend gives the caller's lease a new stamp. It also clears the expiry that the
-- first release puts on the keys.
local function extend(now, ttl)
  local stamp = now + ttl
  call('ZADD', leases, stamp == stampOf(lease) and stamp + 1 or stamp, lease)
  for _, key in ipairs(KEYS) do call('PERSIST', key) end
end

