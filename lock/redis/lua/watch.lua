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
    local found = call('HMGET', claims, key, 'w' .. key)
    if not found[1] or not find(found[1], key .. ARGV[i + 1] .. '\n', 1, true) then return 0 end
    local watchers = found[2] or ''
    if not among(watchers) then call('HSET', claims, 'w' .. key, watchers .. lease) end
    soonest = math.min(soonest, call('ZSCORE', leases, sub(key, 1, 16)) - now)
  end
end
return soonest
