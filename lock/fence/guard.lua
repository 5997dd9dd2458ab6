-- Follows the definition of guarded(KEYS, ARGV).
-- KEYS: its keys, then the fence of each. ARGV: its arguments, then the token.
-- Tokens have 19 digits and are compared in two halves: a Lua number holds only
-- 53 bits, and the order of strings depends on the server's locale.
local function older(a, b)
  local high_a, high_b = tonumber(string.sub(a, 1, 10)), tonumber(string.sub(b, 1, 10))
  return high_a < high_b or (high_a == high_b and tonumber(string.sub(a, 11)) < tonumber(string.sub(b, 11)))
end

local n, token = #KEYS / 2, ARGV[#ARGV]
local keys, args, newest = {}, {}, {}
for i = 1, n do
  keys[i], newest[i] = KEYS[i], redis.call('GET', KEYS[n + i])
  if newest[i] and older(token, newest[i]) then
    return redis.error_reply('STALETOKEN ' .. (i - 1) .. ' ' .. newest[i])
  end
end
for i = 1, n do
  if newest[i] ~= token then
    redis.call('SET', KEYS[n + i], token)
  end
end
for i = 1, #ARGV - 1 do
  args[i] = ARGV[i]
end
return guarded(keys, args)
