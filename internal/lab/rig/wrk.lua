-- Sends requests, each from a new buyer with a new key, and prints the summary as
-- JSON. Arguments: the method, a file of paths to choose from, and a word that
-- sets this run's buyers and keys apart from those of other runs.

local templates, count = {}, 0

function init(args)
  local method, paths, run = args[1], args[2], args[3]
  local body = method == "POST" and '{"buyer":"' .. run .. '-#########","quantity":1}' or nil
  wrk.headers["Content-Type"] = "application/json"
  wrk.headers["Idempotency-Key"] = run .. "-#########"
  for path in io.lines(paths) do
    templates[#templates + 1] = wrk.format(method, path, nil, body):gsub("%%", "%%%%"):gsub("#########", "%%09d")
  end
end

function request()
  count = count + 1
  return templates[math.random(#templates)]:format(count, count)
end

function done(summary, latency)
  local e = summary.errors
  io.write(string.format(
    '{"Answers":%d,"Refused":%d,"Broken":%d,"Elapsed":%d000,"P50":%d,"P99":%d,"Worst":%d}\n',
    summary.requests, e.status, e.connect + e.read + e.write + e.timeout, summary.duration,
    latency:percentile(50) * 1000, latency:percentile(99) * 1000, latency.max * 1000))
end
