#!lua flags=allow-oom
-- A script that may write, unlike a plain read, is refused by a demoted master.
local value = redis.call('HMGET', KEYS[1], 'version', 'data')
return {value[1] or '0', value[2] or ''}
