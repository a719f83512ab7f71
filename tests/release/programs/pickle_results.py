"""Pickles one of each kind of result unless the file exists, and prints what the results in the pickle hold."""

import json
import pickle
import sys
from pathlib import Path

import tokenserve

if __name__ == "__main__":
    if not (path := Path(sys.argv[1])).exists():
        model, chat = tokenserve.load("smollm2"), [{"role": "user", "content": "Hi"}]
        cuts = [model.truncate("a b", max_tokens=1), *model.chunks("a", max_tokens=1), model.truncate_chat(chat)]
        estimate = tokenserve.estimate({"messages": chat}, model=model)
        path.write_bytes(pickle.dumps([model.tokenize("a b", max_tokens=1), cuts, estimate]))
    encoding, cuts, estimate = pickle.loads(path.read_bytes())
    parts = [estimate.breakdown.framing, estimate.cost.total, estimate.context.limit]
    print(json.dumps([encoding.ids.tolist(), encoding.truncated, [cut.count for cut in cuts], parts]))
