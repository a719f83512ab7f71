import asyncio
import sys
import traceback

import httpx
from tokenserve.http.app import create_app
from tokenserve.library.snapshot import snapshot_for
from tokenserve.runner.runner import Runner
from tokenserve.settings import Settings


def test_a_small_count_passes_through_at_most_five_functions():
    settings, stacks = Settings(vocabulary=["tiny-bpe"]), []

    def note_the_way_in(frame, event, _):
        if event == "call" and frame.f_code.co_qualname == "Tokenizer.count":
            stacks.append([each.filename for each in traceback.extract_stack(frame.f_back)])

    async def count():
        transport = httpx.ASGITransport(create_app(Runner(settings, snapshot_for(settings))))
        async with httpx.AsyncClient(transport=transport, base_url="http://test") as client:
            sys.setprofile(note_the_way_in)
            try:
                return await client.post("/v1/count", json={"text": "a"})
            finally:
                sys.setprofile(None)

    assert asyncio.run(count()).json()["count"] == 1
    (files,) = stacks
    gateway = next(at for at, file in enumerate(files) if file.endswith("gateway.py"))
    assert len(files[gateway + 1 :]) <= 5
