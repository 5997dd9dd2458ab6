-- Arguments: the commit's number; the counts of leaves and of lowers; the place of
-- each leave; the old and new place of each lower; the name of each join, and its
-- place from after the serial.
-- Reply: the joins' serial, whether grants are paused, and then, for each lower or join
-- that has something to report, its position among those and the report.
local firstLower = 5 + ARGV[3]
local firstJoin = firstLower + 2 * ARGV[4]

-- announceFirst tells the claim that now heads a place's queue what ahead.lua would,
-- so that it holds without asking.
local function announceFirst(place)
  local name = sub(place, 1, find(place, '\0', 1, true) - 1)
  local first = call('ZRANGEBYLEX', index, '(' .. name, '(' .. name .. '\1', 'LIMIT', '0', '1')[1]
  local _, paused = checkLease()
  if first and paused == 0 then notify(ownerOf(keyOf(first)), 'f' .. sub(keyOf(first), 33)) end
end

leave(ARGV, 5, firstLower - 1, announceFirst)
if firstLower > #ARGV then return {0, 0} end

local now, paused, last, sent = checkLease()
if not now then return EXPIRED end
-- A cluster client may send a script twice, and a call that timed out may come after all.
if tonumber(ARGV[2]) <= sent then return {err = 'STALE commit'} end
local serial = math.max(last + 1, now) -- one is enough: a group has one join a name
local digits, reply = string.format('%016.0f', serial), {serial, paused}
call('HSET', server, 'serial', digits, 'sent:' .. lease, ARGV[2])

local function report(argument, what)
  reply[#reply + 1] = (argument - firstLower) / 2
  reply[#reply + 1] = what
end

for i = firstLower, firstJoin - 1, 2 do
  local broken = sub(call('HGET', marks, ARGV[i]) or '', 1, 1) == 'b'
  if remove(ARGV, i, i) == 0 then
    report(i, 0)
  else
    call('ZADD', index, '0', ARGV[i + 1])
    if broken then call('HSET', marks, ARGV[i + 1], 'b') end
  end
end
if firstJoin > #ARGV then return reply end

local members, n = {}, 0
for i = firstJoin, #ARGV, 2 do
  local name, rest = ARGV[i], ARGV[i + 1]
  local ahead = queue(name)
  if ahead[1] then report(i, flagOverdue(ahead, now)) end
  if find(rest, '^candidate', 53) then call('PUBLISH', index .. ':' .. name, '') end
  members[n + 1], members[n + 2], n = '0', name .. '\0' .. digits .. rest, n + 2
end
call('HINCRBY', server, 'held:' .. lease, n / 2)
call('ZADD', index, unpack(members))
return reply
