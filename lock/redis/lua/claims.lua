-- Reply: the place of each of the lease's claims, after "b" if it is broken and "-" if not.
if not enter() then return EXPIRED end
local stakes = keysOf(lease)
for i, key in ipairs(stakes) do
  local place, _, marked = split(call('HGET', claims, key))
  stakes[i] = sub(marked, 1, 1) .. place
end
return stakes
