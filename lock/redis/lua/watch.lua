-- Arguments: name; how many times to look within a lease; then for each claim its key,
-- its shape, and 1 if it is unconfirmed. Has the caller woken when one changes.
-- Reply: how soon to look again, or 0 if one has changed already; then sightings.
local now, paused = checkLease()
if not now then return EXPIRED end

-- These marks are not worth a sync: after a restart or failover, every waiter comes again.
redis.set_repl(redis.REPL_NONE)

local function awaited(mark)
  for at = 2, #mark, 16 do
    if sub(mark, at, at + 15) == lease then return true end
  end
end

local name, reply, shortest, late = ARGV[2], {0}, math.huge, false
for i = 4, #ARGV, 3 do
  local key, shape, unconfirmed = ARGV[i], ARGV[i + 1], ARGV[i + 2] == '1'
  if key == 'pause' then
    if paused == 0 then return {0} end
    local _, length = sight(reply, 'pause', now)
    shortest = math.min(shortest, length)
  else
    local place = placeOf(name, key)
    if not place or string.match(place, '[^\n]*', #name + 70) ~= shape then return {0} end
    local stamp, length = sight(reply, ownerOf(key), now)
    if unconfirmed and stamp > now then return {0} end
    local mark = call('HGET', marks, place) or '-'
    if not awaited(mark) then call('HSET', marks, place, mark .. lease) end
    shortest, late = math.min(shortest, length), late or stamp - now < length * 2 / 3
  end
end

-- One lease has missed a renewal, so others in the queue may have died with it.
-- Timed together, they cost one lease's wait, and not one each.
if late then
  local seen = {}
  for _, place in ipairs(queue(name)) do seen[ownerOf(keyOf(place))] = true end
  for owner in pairs(seen) do sight(reply, owner, now) end
end
reply[1] = math.ceil(shortest / ARGV[3])
return reply
