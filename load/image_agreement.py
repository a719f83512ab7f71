"""The part of `load.agreement` that sends chats with images, and compares the ids and each image's place and hash."""

import json
import re
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import httpx

from load.random_chats import Json
from load.random_images import CHAT, IMAGE_ROUTES, image_request_for, markers_among, one_pixel_request
from tests.servers import serving

COLUMNS = ("same", "differ", "both refuse", "only we answer")


def facts_in(reply: Json) -> Json:
    features = reply.get("features") or {}
    ids = reply.get("token_ids", reply.get("tokens"))
    return {"ids": ids, "places": features.get("mm_placeholders"), "hashes": features.get("mm_hashes")}


def outcome_of(theirs: httpx.Response, ours: httpx.Response) -> tuple[str, str]:
    """One of the columns, and what differs."""
    if ours.status_code >= 500 or (theirs.is_success and not ours.is_success):
        return "differ", f"  tokenserve: {ours.status_code} {ours.text[:300]}"
    if not theirs.is_success:
        return "only we answer" if ours.is_success else "both refuse", ""
    expected, found = facts_in(theirs.json()), facts_in(ours.json())
    lines = [
        f"  {name}: {_briefly(facts[name])} from {server}"
        for name in expected
        if expected[name] != found[name]
        for server, facts in (("vLLM", expected), ("tokenserve", found))
    ]
    return "differ" if lines else "same", "\n".join(lines)


def _briefly(value: object) -> str:
    """As JSON, with each run of one item written once."""
    return re.sub(r"\b(\w+, )\1{2,}", lambda run: f"{len(run[0]) // len(run[1])} x {run[1]}", json.dumps(value))[:1500]


def images_agree(vllm: httpx.Client, source: str, routes: Iterable[str], seeds: Sequence[int], show: int) -> bool:
    """Prints a row for each route that takes a chat, or vLLM's reason if it takes no images there."""
    card = vllm.get("/v1/models").raise_for_status().json()["data"][0]

    def ask(route: str, request: Json) -> httpx.Response:
        return vllm.post(route, json=request | {"model": card["id"]})

    def takes_images(route: str) -> bool:
        if (reply := ask(route, one_pixel_request(route))).is_error:
            print(f"{route:28} vLLM refuses images: {reply.status_code} {reply.text[:120]}")
        return reply.is_success

    if not seeds:
        return True
    # Harmony does not refuse an image, but leaves it out.
    if not (probe := ask(CHAT, one_pixel_request(CHAT))).is_success or not probe.json()["features"]:
        print("No images were compared:", "vLLM leaves them out." if probe.is_success else probe.text[:200])
        return True
    markers = markers_among(
        lambda text: ask("/tokenize", {"prompt": text, "add_special_tokens": False}).json()["count"]
    )
    is_sound = True
    with tempfile.TemporaryDirectory() as folder, serving("--config", _config(source, card, folder)) as server:
        for route in (route for route in routes if route in IMAGE_ROUTES and takes_images(route)):
            outcomes: Counter[str] = Counter()
            for seed in seeds:
                request = image_request_for(route, seed, markers)
                outcome, detail = outcome_of(ask(route, request), server.post(route, **request))
                outcomes[outcome] += 1
                if detail and outcomes[outcome] <= show:
                    sent = re.sub(r"[\w+/]{60,}=*", "...", json.dumps(request, ensure_ascii=False))
                    print(f"{route} with images, seed {seed}: {sent}\n{detail}", file=sys.stderr)
            print(f"{route:28}", *(f"{outcomes[name]:15,}" for name in COLUMNS), " with images", flush=True)
            is_sound &= bool(outcomes["same"]) and not outcomes["differ"]
    return is_sound


def _config(source: str, card: Json, folder: str) -> Path:
    """A config file is used as it is, so that its vllm_model is checked too."""
    if source.endswith(".toml"):
        return Path(source)
    # A model's root is the string that vLLM was started with, which goes into each hash.
    entry = {"name": "m", "vllm_model": card["root"]}
    entry["source"] = str(Path(source).resolve()) if Path(source).exists() else source
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in entry.items()]
    (config := Path(folder, "config.toml")).write_text("\n".join(["[[vocabulary]]", *lines]))
    return config
