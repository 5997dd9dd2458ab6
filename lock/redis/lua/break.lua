-- Arguments: a claim's key.
local key = ARGV[2]
local record = call('HGET', claims, key)
if record then
  local place, watchers, marked = split(record)
  store(key, place, watchers, 'b' .. sub(marked, 2))
  tell(sub(key, 1, 16), 'b' .. sub(key, 17))
end
return 1
