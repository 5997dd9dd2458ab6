-- Arguments: ttl, the longest ttl on a server that can forget, whether it is durable.
-- Reply: sightings.
local ttl, longest, durable = ARGV[2], ARGV[3], ARGV[4]
local now = clock()

-- longestGranted counts leases that were opened before the server had a replica.
local function longestGranted()
  local most, fields = tonumber(longest), call('HGETALL', server)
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
local function resumeAt(was, history, promoted, startPause)
  if call('EXISTS', leases, index, marks) > 0 or was.history and was.history ~= history or promoted and not was.history then
    return math.max(now + longestGranted(), was.resume or 0) -- nothing tells when the loss was
  elseif was.history then
    return was.resume
  end
  return startPause > 0 and now + startPause or 0
end

local state = call('HMGET', server, 'history', 'resume', 'serial')
if not (state[1] and intact(state[1])) then
  local history = info('replication', 'master_replid')
  local promoted = find(info('replication', 'master_replid2'), '[^0]')
  local startPause = durable == '1' and 0 or longest - math.max(leastAge(), 0) -- if it has restarted empty
  local resume = resumeAt({history = state[1], resume = state[2]}, history, promoted, startPause)
  call('UNLINK', server, leases, index, marks)
  call('HSET', server, 'history', history, 'run', info('server', 'run_id'), 'resume', resume, 'serial', state[3] or 0)
  -- This field keeps the hash when the last client closes. Without it, each idle
  -- spell would look like a new promotion or restart.
  if promoted or startPause > 0 then call('HSET', server, 'promoted', 1) end
  call('ZADD', leases, 0, '')
  call('ZADD', index, 0, '')
  call('HSET', marks, '', '')
end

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
