#!lua
-- Arguments: the expected version, the data, and an id for this write.
-- A value's key is also the channel on which its changes are announced.
local was = redis.call('HMGET', KEYS[1], 'version', 'write')
if was[2] == ARGV[3] then return 1 end -- a cluster client has sent the script twice
if (was[1] or '0') ~= ARGV[1] then return {err = 'CONFLICT version'} end
if ARGV[2] == '' then
  redis.call('DEL', KEYS[1])
else
  local time = redis.call('TIME')
  local version = math.max(ARGV[1] + 1, time[1] * 1e6 + time[2])
  redis.call('HSET', KEYS[1], 'version', string.format('%.0f', version), 'data', ARGV[2], 'write', ARGV[3])
end
redis.call('PUBLISH', KEYS[1], '')
return 1
