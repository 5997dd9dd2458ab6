-- Arguments: key and shape of each claim. Has the caller woken when one changes.
-- Reply: how long until the first of them can expire, or 0 if one has changed already.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)

local function among(watchers)
  for at = 1, #watchers, 16 do
    if sub(watchers, at, at + 15) == lease then return true end
  end
end

local soonest = math.huge
for i = 2, #ARGV, 2 do
  local key = ARGV[i]
  if key == 'pause' then
    soonest = math.min(soonest, pause)
  else
    local record = call('HGET', claims, key)
    if not record then return 0 end
    local place, watchers, marked = split(record)
    if place ~= reshape(place, ARGV[i + 1]) then return 0 end
    if not among(watchers) then store(key, place, watchers .. lease, marked) end
    soonest = math.min(soonest, call('ZSCORE', leases, sub(key, 1, 16)) - now)
  end
end
return soonest
