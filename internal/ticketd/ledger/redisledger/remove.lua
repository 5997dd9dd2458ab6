-- KEYS: the ledger, its shard's names, its shard's deadlines.
-- ARGV: name, expected position, expected id.
local state = redis.call('HMGET', KEYS[1], 'head', 'id')
if state[1] and (state[1] ~= ARGV[2] or state[2] ~= ARGV[3]) then
  return 0
end
redis.call('UNLINK', KEYS[1])
redis.call('ZREM', KEYS[2], ARGV[1])
redis.call('ZREM', KEYS[3], ARGV[1])
return 1
