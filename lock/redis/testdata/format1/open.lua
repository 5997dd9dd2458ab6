-- Arguments: ttl, the longest ttl on a server that can forget, whether it is durable.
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

-- resumeAt is when every holder that the server may have forgotten has stopped.
local function resumeAt(was, history, promoted)
  if call('EXISTS', leases, index, marks) > 0 or was.history and was.history ~= history or promoted and not was.history then
    return math.max(now + longestGranted(), was.resume or 0) -- nothing tells when the loss was
  elseif was.history then
    return was.resume
  elseif durable == '1' then
    return 0
  end
  local started = math.floor(now / 1e6) - info('server', 'uptime_in_seconds') + 1
  return started * 1e6 + longest
end

local state = call('HMGET', server, 'history', 'resume', 'serial')
if not (state[1] and intact(state[1])) then
  local history = info('replication', 'master_replid')
  local promoted = find(info('replication', 'master_replid2'), '[^0]')
  local resume = resumeAt({history = state[1], resume = state[2]}, history, promoted)
  call('UNLINK', server, leases, index, marks)
  call('HSET', server, 'history', history, 'run', info('server', 'run_id'), 'resume', resume, 'serial', state[3] or 0)
  if promoted then -- the hash then stays, or each idle spell would look like a new promotion
    call('HSET', server, 'promoted', 1)
  end
  call('ZADD', leases, 0, '')
  call('ZADD', index, 0, '')
  call('HSET', marks, '', '')
end
call('HSET', server, 'durable', durable)
call('HSETNX', server, 'sent:' .. lease, 0)
call('HSETNX', server, 'held:' .. lease, 0)
if tonumber(ttl) > tonumber(longest) then call('HSET', server, 'ttl:' .. lease, ttl) end
extend(now, ttl)
return 1
