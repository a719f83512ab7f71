"""The Redis tier as the tests drive it."""

import asyncio
import logging
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

from tokenserve.serving.cache.redis_tier import RedisOptions, RedisTier

from tests.servers import until

# A test that must have an answer waits long enough for a busy machine.
PATIENT = 5
KEYS = [b"tokenserve:%d" % number for number in range(16)]


class Tier(RedisTier):
    """It keeps what the server would put in its metrics."""

    def __init__(self, url, deadline=PATIENT):
        self.breaker, self.writes = [], Counter()
        options = RedisOptions(url, False, deadline, 60)
        super().__init__(options, self.breaker.append, lambda result, count: self.writes.update({result: count}))

    async def write_until(self, condition):
        async with asyncio.timeout(30):
            for number in count():
                if condition():
                    return
                self.write({b"tokenserve:new %d" % number: number})
                await asyncio.sleep(0.005)


@asynccontextmanager
async def connected(url, deadline=PATIENT):
    tier = Tier(url, deadline)
    await tier.start()
    try:
        await until(lambda: False in tier.breaker)
        yield tier
    finally:
        await tier.close()


def connections_made(*servers):
    return sum(server.client.info("stats")["total_connections_received"] for server in servers)


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
