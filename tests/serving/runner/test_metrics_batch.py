"""Requests that are added up and published later give the metrics that Prometheus's own client would."""

from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import Counter, Histogram
from tokenserve.serving.runner.metrics_batch import SECONDS, MetricsBatch

requests = st.tuples(st.sampled_from([0, *SECONDS, 0.3, 11]), st.integers(0, 9), st.integers(0, 9))


def new_metrics():
    counters = [Counter(name, "", registry=None) for name in ("requests", "tokens", "bytes")]
    return counters[0], Histogram("seconds", "", buckets=SECONDS, registry=None), *counters[1:]


def samples_of(metrics):
    samples = [sample for metric in metrics for sample in metric.collect()[0].samples]
    return [(each.name, each.labels, round(each.value, 6)) for each in samples if not each.name.endswith("_created")]


@given(st.lists(st.lists(requests)))
def test_a_batch_agrees_with_observing_each_request(batches):
    ours, theirs = new_metrics(), new_metrics()
    tally = MetricsBatch(*ours)
    for batch in batches:
        for seconds, tokens, size in batch:
            tally.add(seconds, tokens, size)
            theirs[0].inc()
            theirs[1].observe(seconds)
            theirs[2].inc(tokens)
            theirs[3].inc(size)
        tally.publish()
        assert samples_of(ours) == samples_of(theirs)
