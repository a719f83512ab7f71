"""The metrics of several workers are those that prometheus_client gives for the same events in one process."""

import pytest
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest, values
from tokenserve.serving.runner.shared_metrics import SharedMetrics


@pytest.fixture(autouse=True)
def usual_values(monkeypatch):
    monkeypatch.setattr(values, "ValueClass", values.MutexValue)


def new_metrics(registry=None):
    return (
        Counter("requests", "Requests.", ["model"], registry=registry),
        Histogram("seconds", "Times.", ["model"], buckets=[0.5, 2, 10], registry=registry),
        Gauge("held", "Bytes.", multiprocess_mode="livesum", registry=registry),
        Gauge("open", "Breaker.", multiprocess_mode="livemax", registry=registry),
    )


def lines_of(collector):
    return sorted(line for line in generate_latest(collector).splitlines() if b"_created" not in line)


def test_counters_outlive_a_worker_and_gauges_do_not():
    events = [(0, "a", 0.1), (1, 'é"\n', 3), (1, "a", 20), (0, "b", 1), (0, "a", 2)]
    counter, histogram, held, is_open = new_metrics(reference := CollectorRegistry())
    for _, model, seconds in events:
        counter.labels(model).inc()
        histogram.labels(model).observe(seconds)
    held.set(2 + 20)
    is_open.set(1)

    shared = SharedMetrics(2)
    for worker, model, seconds in events:
        shared.write_as(worker)
        ours = new_metrics()
        ours[0].labels(model).inc()
        ours[1].labels(model).observe(seconds)
        ours[2].set(seconds)
        ours[3].set(1)
    assert lines_of(shared) == lines_of(reference)
    shared.clear_gauges(1)
    held.set(2)
    assert lines_of(shared) == lines_of(reference)


def test_a_full_region_keeps_its_series_and_warns_once(caplog):
    (shared := SharedMetrics(1, region_bytes=1024)).write_as(0)
    counter = new_metrics()[0]
    for model in [*range(100), 0]:
        counter.labels(model).inc()
    assert b'requests_total{model="0"} 2.0' in lines_of(shared)
    assert caplog.text.count("too many series") == 1
