-- Arguments: the counts of leaves and of lowers; the key of each leave; key and
-- shape of each lower; name, key, shape and note of each join.
-- Reply: the joins' serial, the pause, and then, for each lower or join that has
-- something to report, its position among those and the report.
local firstLower = 4 + ARGV[2]
local firstJoin = firstLower + 2 * ARGV[3]
if firstLower > 4 then remove(ARGV, 4, firstLower - 1) end
if firstLower > #ARGV then return {0, 0} end

local now, pause, last = enter()
if not now then return EXPIRED end
local serial = math.max(last + 1, now) -- one is enough: a group has one join a name
local reply, position = {serial, pause}, 0

local function report(what)
  reply[#reply + 1] = position
  reply[#reply + 1] = what
end

for i = firstLower, firstJoin - 1, 2 do
  local key = ARGV[i]
  local record = call('HGET', claims, key)
  if record then
    local old, watchers, marked = split(record)
    local new = reshape(old, ARGV[i + 1])
    call('ZREM', index, old)
    call('ZADD', index, '0', new)
    store(key, new, '', marked)
    wake(watchers, key)
  else
    report(0)
  end
  position = position + 1
end
if firstJoin > #ARGV then return reply end

-- A cluster client may send a script twice, and no claim must get two places.
local keys = {}
for i = firstJoin, #ARGV, 4 do keys[#keys + 1] = ARGV[i + 1] end
for _, record in ipairs(call('HMGET', claims, unpack(keys))) do
  if record then return {err = 'REPEATED commit'} end
end

local digits, members, records, n, reaped = string.format('%016.0f', serial), {}, {}, 0, false
for i = firstJoin, #ARGV, 4 do
  local name, key, shape = ARGV[i], ARGV[i + 1], ARGV[i + 2]
  local ahead = queue(name)
  if ahead[1] and not reaped then
    reaped = true
    if reap(now) then ahead = queue(name) end
  end
  if ahead[1] then report(table.concat(ahead, '\n')) end
  if shape == 'candidate' then call('PUBLISH', index .. ':' .. name, '') end
  local place = 'q' .. name .. '\0' .. digits .. key .. shape
  records[n + 1], records[n + 2] = key, place .. '\n\n-' .. ARGV[i + 3]
  members[2 * n + 1], members[2 * n + 2], members[2 * n + 3], members[2 * n + 4] = '0', place, '0', 'o' .. key
  n, position = n + 2, position + 1
end
call('HSET', claims, unpack(records))
call('ZADD', index, unpack(members))
call('HSET', server, 'serial', digits)
return reply
