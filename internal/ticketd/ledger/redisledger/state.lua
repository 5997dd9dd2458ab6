-- Every script begins with this.

-- Format 1 kept a ledger's last position in the field "head". Its scripts take
-- this value for a position that matches none, and its readers cannot parse it.
local fence = '-2.0'

-- state returns a ledger's last position, that entry's id, and the deadline;
-- or nil and an error.
local function state(key)
  local fields = redis.pcall('HMGET', key, 'last', 'id', 'deadline')
  if fields.err then
    return nil, fields
  elseif not fields[1] and redis.call('HGET', key, 'head') then
    return nil, {err = 'FORMAT1 the ledger has not been migrated'}
  end
  return fields[1] or '0', fields[2] or '', fields[3] or '0'
end

