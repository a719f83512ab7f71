"""Dashboards and alerts that were written for the release still find their series."""

from prometheus_client.parser import text_string_to_metric_families

from tests.release.comparing import assert_kept
from tests.release.http_requests import KEY, TEXT
from tests.release.versions import on_both
from tests.servers import RedisServer, wait_for


def metrics_after_traffic(version):
    """A metric shows its labels only once it has a sample, so the traffic has to touch every metric."""
    with RedisServer() as redis:
        flags = ("--vocabulary=tiny-bpe", "--redis-url", redis.url, "--cache-policy=always", "--redis-timeout=2")
        with version.serving(*flags, env={"TOKENSERVE_API_KEYS": KEY}, headers={"x-api-key": KEY}) as server:
            server.post("/v1/decode", ids=[-1])
            server.client.post("/v1/count", headers={"x-api-key": "wrong"})
            texts = (f"{number} {TEXT}" for number in range(10_000))
            # The server connects to Redis in the background, and writes to it after replying.
            wait_for(lambda: server.ok("/v1/encode", text=next(texts)) and redis.client.dbsize(), seconds=10)
            wait_for(lambda: server.metric("redis_writes_total"), seconds=10)
            exposition = server.client.get("/metrics").text
    return {
        family.name: {
            "type": family.type,
            "labels": {sample.name: dict.fromkeys(sample.labels) for sample in family.samples},
        }
        for family in text_string_to_metric_families(exposition)
    }


def test_names_types_and_labels_are_kept():
    old, new = on_both(metrics_after_traffic)
    assert [name for name, metric in old.items() if not metric["labels"]] == []
    assert_kept(old, new)
