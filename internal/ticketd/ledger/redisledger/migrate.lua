-- Takes one step in bringing a ledger from format 1 to format 2. The first
-- fences format 1 out, even if the ledger is empty; each logs some entries; the
-- last lets format 2 in.
-- KEYS: the shard's log, its names of format 1, the ledger.
-- ARGV: the name, the id for its changes, most entries.
-- Returns whether the ledger is done.
local fields = redis.call('HMGET', KEYS[3], 'last', 'head', 'migrating', 'logged')
if not fields[1] then
  local head, logged = fields[3] or fields[2] or '0', tonumber(fields[4]) or 0
  local last, changes = math.min(tonumber(head) or 0, logged + tonumber(ARGV[3])), {}
  for i = logged + 1, last do
    local position = string.format('%d', i)
    local id = string.sub(redis.call('HGET', KEYS[3], position) or '', 1, 16)
    if #id == 16 then -- a read of the ledger reports one that is missing
      changes[#changes + 1] = ARGV[2] .. id .. '+' .. position .. ' ' .. ARGV[1]
    end
  end
  -- Redis undoes nothing, and a user that was made for format 1 may be denied lists. So they come first.
  if changes[1] then
    redis.call('RPUSH', KEYS[1], unpack(changes))
  end
  if last < (tonumber(head) or 0) then
    redis.call('HSET', KEYS[3], 'head', fence, 'migrating', head, 'logged', last)
    return 0
  end
  redis.call('HSET', KEYS[3], 'head', fence, 'last', head)
  redis.call('HDEL', KEYS[3], 'migrating', 'logged')
end
redis.call('ZREM', KEYS[2], ARGV[1])
return 1
