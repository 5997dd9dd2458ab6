-- Arguments: a claim's key.
local key = ARGV[2]
if call('HEXISTS', claims, key) == 1 then
  call('HSET', claims, 'b' .. key, '')
  tell(sub(key, 1, 16), 'b' .. sub(key, 17))
end
return 1
