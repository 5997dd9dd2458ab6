-- Arguments: ttl, the longest ttl on a server that can forget, whether it is durable.
-- Reply: sightings.
local ttl, longest, durable = ARGV[2], ARGV[3], ARGV[4]
local now = clock()

-- longestLease is the length of the longest lease on record, or 0. One that was
-- opened before the server had a replica may be longer than any since.
local function longestLease()
  local most, fields = 0, call('HGETALL', server)
  for i = 1, #fields, 2 do
    if find(fields[i], '^ttl:') then most = math.max(most, fields[i + 1]) end
  end
  return most
end

-- leastAge is how long the process has surely run. Its uptime follows the clock, which
-- may have jumped, but one thread cannot use more processor time than has passed.
local function leastAge()
  local cpu, seconds = call('INFO', 'cpu'), 0
  for used in string.gmatch(cpu, '_main_thread:([%d.]+)') do seconds = seconds + used end
  -- The uptime is rounded. It is negative, and so reads as none, if the clock has gone back.
  return math.floor(math.min(seconds, (info('server', 'uptime_in_seconds') or 0) - 1) * 1e6)
end

-- resumeAt is when every holder that the server may have forgotten has stopped.
local function resumeAt(was)
  local lostKeys = call('EXISTS', leases, index, marks) > 0 or longestLease() > 0
  local promoted = find(info('replication', 'master_replid2'), '[^0]')
  if lostKeys or was.history and not forgotNothing(was.history) or promoted and not was.history then
    return math.max(now + math.max(longest, longestLease()), was.resume or 0) -- nothing tells when the loss was
  elseif was.history then
    return was.resume
  end
  local startPause = durable == '1' and 0 or longest - math.max(leastAge(), 0) -- if it has restarted empty
  return startPause > 0 and now + startPause or 0
end

local state = call('HMGET', server, 'history', 'resume', 'serial')
if not (state[1] and intact(state[1])) then
  if durable ~= '1' then call('HDEL', server, 'durable') end -- the write that said so may be lost
  local resume = resumeAt({history = state[1], resume = state[2]})
  call('UNLINK', server, leases, index, marks)
  -- Without the field "promoted", clients of the first release would delete the hash.
  call('HSET', server, 'resume', resume, 'serial', state[3] or 0, 'promoted', 1)
  call('ZADD', leases, 0, '')
  call('ZADD', index, 0, '')
  call('HSET', marks, '', '')
end
recordServer()

local resume = tonumber(call('HGET', server, 'resume'))
if resume > now and not stampOf('pause') then
  call('ZADD', leases, resume, 'pause')
  call('HSET', server, 'ttl:pause', resume - now, 'held:pause', 0)
end
call('HSET', server, 'durable', durable, 'max_ttl', longest, 'ttl:' .. lease, ttl)
call('HSETNX', server, 'sent:' .. lease, 0)
call('HSETNX', server, 'held:' .. lease, 0)
extend(now, ttl)
return overdueSightings(now)
