-- Arguments: a claim's name and key.
local key = ARGV[3]
local place = placeOf(ARGV[2], key)
if place then
  call('HSET', marks, place, 'b' .. sub(call('HGET', marks, place) or '', 2))
  notify(ownerOf(key), 'b' .. sub(key, 33))
end
return 1
