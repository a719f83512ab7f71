"""A server can run out of file descriptors, so an estimate must need none once billing has warmed up."""

import subprocess
import sys

from tests.references import data_path

# It runs in a new process, where no earlier test has filled a cache or imported a module.
PROGRAM = """
import json, sys
from contextlib import suppress
from tokenserve.billing.preloading import preload_for_estimates
from tokenserve.catalog.vocabularies import VocabularySpec
from tokenserve.errors import TokenserveError
from tokenserve.billing.estimates import EstimateOptions, estimate
from tokenserve.billing.resolver import resolver_for
from tokenserve.serving.settings import Settings

requests = [json.loads(line)["request"] for line in sys.stdin if line.strip()]
requests += [{"model": name, "messages": []} for name in ("no-such-model", "claude-none", "gemini-none")]
resolver = resolver_for(Settings(vocabulary=[VocabularySpec("o200k_base"), VocabularySpec("cl100k_base")]))
options = [EstimateOptions(output_tokens=1), EstimateOptions(tier="batch")]
preload_for_estimates()

sys.addaudithook(lambda event, details: event in ("open", "import", "os.scandir") and print(event, details[0]))
answered = 0
for number, request in enumerate(requests):
    with suppress(TokenserveError):
        estimate(resolver.any_model(request["model"]), request, options[number % 2], resolver.prices).as_json()
        answered += 1
assert answered > 700, answered
"""


def test_no_estimate_opens_a_file_or_imports_a_module():
    with data_path("billing", "recorded.jsonl").open("rb") as records:
        run = subprocess.run([sys.executable, "-c", PROGRAM], stdin=records, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert run.stdout.splitlines() == []
