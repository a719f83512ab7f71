import random
import string
import sys

import pytest

from load.measures import megabytes
from tests.servers import COMMAND, serving

LETTERS = bytes((string.ascii_lowercase * 9).encode().ljust(256))


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
def test_memory_stays_bounded_on_words_that_never_repeat():
    seeded = random.Random(0)
    with serving("-v", "gpt2", "--cache-policy=off", command=COMMAND) as server:

        def memory_after(requests):
            for _ in range(requests):
                server.ok("/v1/count", text=seeded.randbytes(500_000).translate(LETTERS).decode())
            return megabytes(server.process.pid, "VmHWM")

        # Each half fills the word cache more than once; keeping the second half's words would take over 40 MB.
        assert memory_after(40) + 20 > memory_after(40)
