"""Compares tokenserve's ids and sampling options with a running vLLM's, on generated requests to each of its routes.

It starts tokenserve on the model's folder, and exits with 1 if any request that vLLM answered got another answer.
If the model takes images, chats with images are sent too, and each image's place and hash must also be the same.
gpt-oss writes the date into its prompt, so give both the same VLLM_SYSTEM_START_DATE, or none.

    python -m load.agreement http://127.0.0.1:8100 MODEL_FOLDER
"""

import argparse
import json
import os
import sys
from collections import Counter
from dataclasses import dataclass, field
from itertools import takewhile
from operator import eq

import httpx

from load.image_agreement import images_agree
from load.random_chats import Json
from load.random_requests import ROUTES, request_for
from load.render_options import option_differences, with_options
from tests.servers import serving

TOKENS_SHOWN = 12

Answer = list[list[int]] | str  # The ids of each prompt, or why there are none.


@dataclass
class Tally:
    outcomes: Counter[str] = field(default_factory=Counter)
    reports: list[tuple[int, str]] = field(default_factory=list)  # Each with the size of its request.


def answer_from(client: httpx.Client, route: str, request: Json) -> tuple[int, Answer, list[Json]]:
    """Also gives the whole reply for each prompt."""
    reply = client.post(route, content=json.dumps(request), headers={"content-type": "application/json"})
    if reply.status_code != 200:
        return reply.status_code, f"{reply.status_code} {reply.text[:300]}", []
    prompts = fields if isinstance(fields := reply.json(), list) else [fields]
    return 200, [prompt["tokens" if route == "/tokenize" else "token_ids"] for prompt in prompts], prompts


def first_difference(ours: httpx.Client, theirs: list[list[int]], found: Answer) -> str:
    if isinstance(found, str):
        return f"  tokenserve: {found}"
    expected, given = next(pair for pair in zip([*theirs, []], [*found, []], strict=False) if pair[0] != pair[1])
    at = sum(takewhile(bool, map(eq, expected, given)))
    lines = []
    for name, ids in (("vLLM", expected), ("tokenserve", given)):
        near = ids[max(at - TOKENS_SHOWN, 0) : at + TOKENS_SHOWN]
        lines.append(f"  {name:>10}: {ours.post('/detokenize', json={'tokens': near}).json().get('content')!r} {near}")
    return "\n".join(lines)


def compare(vllm: httpx.Client, ours: httpx.Client, model: str, route: str, seeds: range) -> Tally:
    tally = Tally()
    for seed in seeds:
        request = with_options(route, seed, request_for(route, seed))
        _, theirs, their_replies = answer_from(vllm, route, request | {"model": model})
        status, found, replies = answer_from(ours, route, request)
        pairs = zip(their_replies, replies, strict=False) if route.endswith("/render") else ()
        unlike = [line for pair in pairs for line in option_differences(request, *pair)]
        if isinstance(theirs, str) and status < 500:
            tally.outcomes["only we answer" if status == 200 else "both refuse"] += 1
        elif found == theirs and status == 200 and not unlike:
            tally.outcomes["same"] += 1
        else:
            tally.outcomes["differ"] += 1
            sent = json.dumps(request, ensure_ascii=False)
            if isinstance(theirs, str):
                detail = f"  tokenserve: {found}"
            else:
                detail = "\n".join(unlike) if found == theirs else first_difference(ours, theirs, found)
            tally.reports.append((len(sent), f"{route}, seed {seed}: {sent}\n{detail}"))
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("url", help="Where vLLM listens. If it needs a key, set VLLM_API_KEY.")
    parser.add_argument("source", help="The model that it serves, as --vocabulary takes it, or a .toml config file.")
    parser.add_argument("--requests", type=int, default=2000, help="For each route.")
    parser.add_argument("--image-requests", type=int, default=100, help="For each route that takes a chat.")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    parser.add_argument("--show", type=int, default=3, help="How many differences to print for each route.")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.requests)
    headers = {"connection": "close"}  # vLLM drops a connection after a request that it has failed on.
    if key := os.environ.get("VLLM_API_KEY"):
        headers["authorization"] = f"Bearer {key}"
    columns, is_sound = ("same", "differ", "both refuse", "only we answer"), True
    with (
        httpx.Client(base_url=options.url, headers=headers, timeout=120, trust_env=False) as vllm,
        serving("--config" if options.source.endswith(".toml") else "--vocabulary", options.source) as server,
    ):
        model = vllm.get("/v1/models").raise_for_status().json()["data"][0]["id"]
        print(f"{'':28}", *(f"{name:>15}" for name in columns))
        for route in options.routes:
            tally = compare(vllm, server.client, model, route, seeds)
            print(f"{route:28}", *(f"{tally.outcomes[name]:15,}" for name in columns), flush=True)
            for _, report in sorted(tally.reports)[: options.show]:
                print(report, file=sys.stderr)
            # A route on which vLLM answered nothing was not compared at all.
            is_sound &= bool(tally.outcomes["same"]) and not tally.reports
        image_seeds = range(options.first_seed, options.first_seed + options.image_requests)
        is_sound &= images_agree(vllm, options.source, options.routes, image_seeds, options.show)
    sys.exit(not is_sound)


if __name__ == "__main__":
    main()
