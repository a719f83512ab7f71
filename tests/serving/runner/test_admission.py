"""Slow clients give up their room to a request that needs it."""

from functools import partial

from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings


def test_a_large_request_takes_the_room_of_as_many_small_slow_clients_as_it_needs():
    settings = Settings(vocabulary=["tiny-bpe"], max_bytes_in_flight=100_000_000)
    admission = Runner(settings, resolver_for(settings)).admission
    slow = [Reservation() for _ in range(2000)]
    for each in slow:
        each.evict = partial(admission.record, each, 0)
        admission.record(each, 50_000)
        each.slow_after = 0
    admission.resize(Reservation(), 30_000_000)
    assert sum(not each.bytes for each in slow) == 600
