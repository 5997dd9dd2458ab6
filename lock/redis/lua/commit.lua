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
  local found = call('HMGET', claims, key, 'w' .. key)
  if found[1] then
    local old = placeOf(found[1])
    local new = sub(old, 1, find(old, '\0', 1, true) + 16 + #key) .. ARGV[i + 1]
    call('ZREM', index, old)
    call('ZADD', index, '0', new)
    call('HSET', claims, key, new .. sub(found[1], #old + 1))
    if found[2] then wake(found[2], key) end
  else
    report(0)
  end
  position = position + 1
end

local digits, members, reaped = string.format('%016.0f', serial), {}, false
for i = firstJoin, #ARGV, 4 do
  local name, key = ARGV[i], ARGV[i + 1]
  local place = 'q' .. name .. '\0' .. digits .. key .. ARGV[i + 2]
  if call('HSETNX', claims, key, place .. '\n' .. ARGV[i + 3]) == 0 then
    report(1) -- a cluster client has sent the script twice
  else
    local ahead = queue(name)
    if ahead[1] and not reaped then
      reaped = true
      if reap(now) then ahead = queue(name) end
    end
    if ahead[1] then report(table.concat(ahead, '\n')) end
    if ARGV[i + 2] == 'candidate' then call('PUBLISH', index .. ':' .. name, '') end
    local n = #members
    members[n + 1], members[n + 2], members[n + 3], members[n + 4] = '0', place, '0', 'o' .. key
  end
  position = position + 1
end
if members[1] then
  call('ZADD', index, unpack(members))
  call('HSET', server, 'serial', digits)
end
return reply
