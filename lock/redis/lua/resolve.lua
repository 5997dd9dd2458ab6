-- Arguments: a commit's number, and names. Rejects that commit and all before
-- it, should they yet come. Reply: the places of the lease's claims on those names.
local now, _, _, sent = checkLease()
if not now then return EXPIRED end
if tonumber(ARGV[2]) > sent then call('HSET', server, 'sent:' .. lease, ARGV[2]) end
local own = {}
for i = 3, #ARGV do
  for _, place in ipairs(queue(ARGV[i])) do
    if ownerOf(keyOf(place)) == lease then own[#own + 1] = place end
  end
end
return own
