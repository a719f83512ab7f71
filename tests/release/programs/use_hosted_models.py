"""What the release's manual says that the library does with hosted models, in the examples that do not run there."""

import json
import pickle

import tokenserve

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}]

if __name__ == "__main__":
    model = pickle.loads(pickle.dumps(tokenserve.load("gpt-4o")))
    estimates = [
        tokenserve.estimate({"model": "gpt-4o", "messages": CHAT}, output_tokens=500, at="2025-11-01"),
        tokenserve.estimate({"messages": CHAT}, model=model, at="2025-11-01"),
    ]
    results = {
        "counts": [model.count_chat(CHAT), model.truncate_chat(CHAT).count],
        "estimates": [
            [each.input_tokens, each.accuracy, each.context.fits, float(each.cost.total)] for each in estimates
        ],
        "claude": tokenserve.estimate("plain text", model="claude-sonnet-4-5").accuracy,
    }
    print(json.dumps(results))
