-- Arguments: name and key of each claim. Reply: for each, "b" if it is broken, "-" if not, or "" if it is gone.
if not checkLease() then return EXPIRED end
local states = {}
for i = 2, #ARGV, 2 do
  local place = placeOf(ARGV[i], ARGV[i + 1])
  states[i / 2] = place and sub(call('HGET', marks, place) or '-', 1, 1) or ''
end
return states
