local reply = redis.call(ARGV[1], KEYS[1], unpack(ARGV, 2))
-- Lua has rounded a counter this large, so read it again as text.
if type(reply) == 'number' and math.abs(reply) >= 2 ^ 53 then
  if string.upper(ARGV[1]) == 'HINCRBY' then
    return redis.call('HGET', KEYS[1], ARGV[2])
  end
  return redis.call('GET', KEYS[1])
end
return reply
