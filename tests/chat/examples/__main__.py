import json
import sys

import httpx
import tokenserve

from tests.chat.examples import prompts_file
from tests.chat.examples.requests import REQUESTS

if __name__ == "__main__":
    url, folder, chat_format = sys.argv[1:]
    model, prompts = tokenserve.load(folder), {}
    served = httpx.get(f"{url}/v1/models", trust_env=False).json()["data"][0]["id"]
    for name, (route, request) in REQUESTS.items():
        reply = httpx.post(url + route, json=request | {"model": served}, trust_env=False).json()
        ids = reply.get("token_ids") or reply.get("tokens")
        prompts[name] = ids and b"".join(map(model.token_bytes, ids)).decode()
    prompts_file(chat_format).write_text(json.dumps(prompts, ensure_ascii=False, indent=1) + "\n")
