-- Sends one route's requests, each from a new buyer with a new key, and prints
-- the summary as JSON. Arguments: the method.

local template, count = nil, 0

function init(args)
  local body = args[1] == "POST" and '{"buyer":"buyer-#########","quantity":1}' or nil
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Idempotency-Key"] = "order-#########"
  template = wrk.format(args[1], nil, nil, body):gsub("#########", "%%09d")
end

function request()
  count = count + 1
  return template:format(count, count)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    '{"Answers":%d,"Refused":%d,"Broken":%d,"Elapsed":%d000,"P50":%d,"P99":%d,"Worst":%d}\n',
    summary.requests, e.status, e.connect + e.read + e.write + e.timeout, summary.duration,
    latency:percentile(50) * 1000, latency:percentile(99) * 1000, latency.max * 1000))
end
