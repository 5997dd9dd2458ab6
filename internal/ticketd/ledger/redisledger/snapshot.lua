-- KEYS: the ledger.
-- ARGV: position, id, and the snapshot that is anchored there.
-- Returns whether the ledger holds that entry.
local last, failure = state(KEYS[1])
if not last then
  return failure
end
if string.sub(redis.call('HGET', KEYS[1], ARGV[1]) or '', 1, 16) ~= ARGV[2] then
  return 0
end
redis.call('HSET', KEYS[1], 'snapshot', ARGV[3])
return 1
