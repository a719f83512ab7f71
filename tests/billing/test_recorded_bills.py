import json
import statistics
from importlib.resources import files
from importlib.util import find_spec

import pytest

from load.score_billing import by_row, evidence, score
from tests.references import data_path

pytestmark = pytest.mark.xdist_group("recorded bills")

CLAUDE = ("ctok", 0.021, 0.7) if find_spec("ctok") else ("o200k_base, scaled", 0.035, 0.1)


@pytest.fixture(scope="module")
def scored():
    records = data_path("billing", "recorded.jsonl").read_text().split("\n")
    return score(records, [str(data_path("vocabularies", "gemma3"))])


@pytest.mark.parametrize(
    ("api", "counter", "most_error", "least_exact"),
    [
        ("openai-chat", "own vocabulary", 0.005, 0.9),
        ("openai-responses", "own vocabulary", 0.021, 0.9),
        ("anthropic", *CLAUDE),
        ("gemini", "gemma-3", 0.015, 0.9),
    ],
)
def test_mean_error_and_exact_share(scored, api, counter, most_error, least_exact):
    errors = [each.error for each in by_row(scored)[f"{api} | {counter} | all"]]
    assert statistics.mean(errors) <= most_error
    assert errors.count(0) / len(errors) >= least_exact


@pytest.mark.parametrize("api", ["openai-chat", "openai-responses"])
def test_plain_requests_are_exact_where_the_record_is_sound(scored, api):
    sound = [each for each in by_row(scored)[f"{api} | own vocabulary | plain"] if each.is_sound]
    assert len(sound) > 50
    assert [each for each in sound if each.error] == []


def test_the_labels_are_those_that_the_records_earn(scored):
    shipped, earned = (
        json.loads(files("tokenserve.billing.counting").joinpath("accuracy.json").read_text()),
        evidence(scored),
    )
    assert {row: shipped.get(row) for row in earned} == earned
