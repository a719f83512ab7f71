"""Slow clients give up their room to a request that needs it."""

import asyncio
from functools import partial

import pytest
from tokenserve.billing.resolver import resolver_for
from tokenserve.errors import Overloaded
from tokenserve.serving.runner.admission import EVICTIONS_PER_SORTING
from tokenserve.serving.runner.reservation import Reservation
from tokenserve.serving.runner.runner import Runner
from tokenserve.serving.settings import Settings


def empty_runner():
    settings = Settings(vocabulary=["tiny-bpe"], max_bytes_in_flight=100_000_000)
    return Runner(settings, resolver_for(settings))


def runner_that_is_full_of_slow_clients():
    runner = empty_runner()
    return runner, slow_clients(runner.admission, 2000)


def slow_clients(admission, many, size=50_000):
    slow = [Reservation() for _ in range(many)]
    for each in slow:
        each.evict = partial(admission.record, each, 0)
        admission.record(each, size)
        each.slow_after = 0
    return slow


def test_a_large_request_takes_the_room_of_as_many_small_slow_clients_as_it_needs_and_they_go_in_turns():
    async def check():
        runner, slow = runner_that_is_full_of_slow_clients()
        runner.admission.resize(Reservation(), 30_000_000)
        assert sum(not each.bytes for each in slow) == EVICTIONS_PER_SORTING
        runner.endings.finish()
        assert sum(not each.bytes for each in slow) == 600
        assert runner.admission.bytes == 100_000_000

    asyncio.run(check())


def test_a_client_that_moves_before_its_turn_stays_and_counts_again():
    async def check():
        runner, slow = runner_that_is_full_of_slow_clients()
        runner.admission.resize(Reservation(), 30_000_000)
        staying = [each for each in slow if each.bytes]
        for each in staying:
            runner.admission.record(each, 50_001)
            each.note_progress(1 << 20)
        runner.endings.finish()
        assert all(each.bytes for each in staying)
        with pytest.raises(Overloaded):
            runner.admission.resize(Reservation(), 2_000_000)

    asyncio.run(check())


def test_no_more_room_is_lent_than_the_limit():
    async def check():
        runner, _ = runner_that_is_full_of_slow_clients()
        slow_clients(runner.admission, 4000)
        with pytest.raises(Overloaded):
            runner.admission.resize(Reservation(), 30_000_000)

    asyncio.run(check())


def test_a_small_request_evicts_only_enough_to_fit_in_the_small_room():
    async def check():
        runner = empty_runner()
        runner.admission.record(Reservation(), 100_000_000)
        slow = slow_clients(runner.admission, 5000, size=5000)  # They fill the small room, which is a quarter as large.
        runner.admission.resize(Reservation(), 500_000)
        runner.endings.finish()
        assert sum(not each.bytes for each in slow) == 100

    asyncio.run(check())


def test_small_requests_do_not_shut_out_the_one_large_request_of_a_worker_that_is_short_of_memory():
    async def check():
        admission, first = empty_runner().admission, Reservation()
        admission.is_short_of_memory = True
        admission.resize(Reservation(), 50_000)
        admission.resize(first, 30_000_000)
        assert first.bytes == 30_000_000
        with pytest.raises(Overloaded):
            admission.resize(Reservation(), 2_000_000)

    asyncio.run(check())
