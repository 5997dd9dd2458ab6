-- Arguments: name, then key and shape of each claim. Has the caller woken when one changes.
-- Reply: how long until the first of them can expire, or 0 if one has changed already.
local now, pause = enter()
if not now then return EXPIRED end
reap(now)

local function awaited(mark)
  for at = 2, #mark, 16 do
    if sub(mark, at, at + 15) == lease then return true end
  end
end

local name, soonest = ARGV[2], math.huge
for i = 3, #ARGV, 2 do
  local key, shape = ARGV[i], ARGV[i + 1]
  if key == 'pause' then
    soonest = math.min(soonest, pause)
  else
    local place = placeOf(name, key)
    if not place or string.match(place, '[^\n]*', #name + 70) ~= shape then return 0 end
    local mark = call('HGET', marks, place) or '-'
    if not awaited(mark) then call('HSET', marks, place, mark .. lease) end
    soonest = math.min(soonest, call('ZSCORE', leases, ownerOf(key)) - now)
  end
end
return soonest
