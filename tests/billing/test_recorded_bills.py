import statistics
import sys

import pytest

from load.score_billing import UNSOUND, by_row, score
from tests.references import data_path

pytestmark = pytest.mark.xdist_group("recorded bills")

CLAUDE = ("ctok", 0.03) if sys.version_info >= (3, 12) else ("o200k_base, scaled", 0.1)


@pytest.fixture(scope="module")
def rows():
    records = data_path("billing", "recorded.jsonl").read_text().split("\n")
    return by_row(score(records, [str(data_path("vocabularies", "gemma3"))]))


@pytest.mark.parametrize(
    ("api", "counter", "most"),
    [
        ("openai-chat", "own vocabulary", 0.01),
        ("openai-responses", "own vocabulary", 0.03),
        ("anthropic", *CLAUDE),
        ("gemini", "gemma-3", 0.05),
    ],
)
def test_mean_error(rows, api, counter, most):
    assert statistics.mean(each.error for each in rows[f"{api} | {counter} | all"]) <= most


def test_plain_chats_are_exact_where_the_record_is_sound(rows):
    sound = [each for each in rows["openai-chat | own vocabulary | plain"] if not each.source.startswith(UNSOUND)]
    assert len(sound) > 50
    assert [each for each in sound if each.error] == []
