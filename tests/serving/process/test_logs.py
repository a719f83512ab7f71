import random
import subprocess
import sys

import pytest

from tests.rpc_clients import serving_both

# It logs more than the pipe and the queue hold, and logs once more when it is told that the pipe is being read.
FLOODING = """
import logging, sys
from tokenserve.serving.runner.logs import configure_logging
from tokenserve.serving.settings import Settings
configure_logging(Settings(log_format="text"))
for _ in range(20_000):
    logging.warning("x" * 100)
print(flush=True)
sys.stdin.readline()
logging.warning("last")
sys.stdin.readline()
"""


def test_a_log_that_is_not_read_holds_nothing_up_and_then_says_what_it_dropped():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", FLOODING], text=True, **pipes) as process:
        assert process.stdout.readline()
        lines = [process.stderr.readline() for _ in range(5000)]
        print(file=process.stdin, flush=True)
        lines += iter(process.stderr.readline, "warning: last\n")
    # There is more than one note if the writer made room during the flood.
    dropped = [int(line.split()[1].replace(",", "")) for line in lines if "lines were dropped" in line]
    assert dropped
    assert sum(dropped) + lines.count(f"warning: {'x' * 100}\n") == 20_000


@pytest.mark.slow
def test_grpc_callers_who_leave_as_they_are_answered_cause_no_traceback():
    """Their deadlines are spread out, so that a few pass at just that moment."""
    seconds = random.Random(0)
    with serving_both("-v", "tiny-bpe") as server:
        methods = [server.channel.unary_unary(f"/tokenserve.v1.Tokenizer/{name}") for name in ("Count", "Unknown")]
        for _ in range(300):
            for call in [method.future(b"", timeout=seconds.uniform(0, 0.02)) for method in methods * 15]:
                call.exception()
        assert "Traceback" not in server.log
