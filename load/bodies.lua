-- For wrk: posts each line of the file that is named after "--", in turn. Every mark in a line becomes the number of
-- the request, which is as long as the mark, so that no text is sent twice even when the lines run out.
local MARK = "@@@@@@@"
local requests, sent = {}, 0

function init(arguments)
  for body in io.lines(arguments[1]) do
    local request, parts = wrk.format("POST", nil, { ["Content-Type"] = "application/json" }, body), {}
    local from = 1
    while true do
      local start, stop = request:find(MARK, from, true)
      parts[#parts + 1] = request:sub(from, start and start - 1)
      if not start then break end
      from = stop + 1
    end
    requests[#requests + 1] = parts
  end
  print("ready")
  io.stdout:flush()
end

function request()
  sent = sent + 1
  return table.concat(requests[sent % #requests + 1], string.format("%07d", sent))
end
