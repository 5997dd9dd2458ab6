-- Reply: the place of each of the lease's claims, after "b" if it is broken and "-" if not.
if not enter() then return EXPIRED end
local stakes = keysOf(lease)
for i, key in ipairs(stakes) do
  local found = call('HMGET', claims, key, 'b' .. key)
  stakes[i] = (found[2] and 'b' or '-') .. placeOf(found[1])
end
return stakes
