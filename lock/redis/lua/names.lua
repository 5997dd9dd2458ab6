-- Arguments: prefix, where to start, and a count. Reply: up to that many places.
if not checkLease() then return EXPIRED end
return call('ZRANGEBYLEX', index, '(' .. ARGV[3], '(' .. ARGV[2] .. '\255', 'LIMIT', 0, ARGV[4])
