"""A budget's budget, its stop flag, and the time limit of patterns that run on the regex library."""

import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Barrier

import pytest
import tokenizers
import tokenserve
from tokenserve.base.budget import Budget
from tokenserve.billing.models import ModelWithIds
from tokenserve.engine import convert_offsets
from tokenserve.engine.patterns import search
from tokenserve.engine.prompt import PlainText, Prompt
from tokenserve.errors import CallerLeft, PatternTimeout, TextTooLong, TooManyTokens

from tests.budgets import stopped_budget
from tests.engine.test_patterns import RUNAWAY, oniguruma_words, splitter, texts
from tests.references import TokenizersReference, hub_file, loaded
from tests.texts import PROSE

PLENTY = 1 << 30
SEARCHED = "ab|c(?!cc)"  # It looks two characters ahead, so it has no automaton.


def with_pattern(folder, name, pattern, first=()):
    """The vocabulary, with a split on the regex library ahead of its own splitter."""
    document = json.loads(hub_file(name).read_text())
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    document["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [*first, split, document["pre_tokenizer"]]}
    (folder / "tokenizer.json").write_text(json.dumps(document))
    return tokenserve.load(folder / "tokenizer.json")


@pytest.fixture(scope="module")
def searching(tmp_path_factory):
    """It searches each word on its own."""
    return with_pattern(tmp_path_factory.mktemp("searching"), "gpt2", SEARCHED, [{"type": "WhitespaceSplit"}])


@pytest.fixture
def slow_searches(monkeypatch):
    """Each search seems to take 0.3 s of this thread's time, so the fifth finds the limit of 1 s spent."""
    monkeypatch.setattr(search, "thread_time", count(0, 0.3).__next__)


@pytest.mark.parametrize(
    "work",
    [
        lambda model, budget: model.encode(PROSE, budget=budget),
        lambda model, budget: model.count(PROSE, budget=budget),
        lambda model, budget: model.tokenize(PROSE, offsets="utf16", budget=budget),
        lambda model, budget: model.truncate(PROSE, 5, budget=budget),
        lambda model, budget: list(model.chunks(PROSE, 5, budget=budget)),
        lambda model, budget: convert_offsets("é!", model.encode("!#"), "byte", "char", budget),
    ],
)
def test_work_does_not_start_once_its_caller_has_left(work):
    with pytest.raises(CallerLeft):
        work(loaded("gpt2"), stopped_budget())


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
def test_the_kernels_stop_in_the_middle_of_a_text(name, tmp_path, monkeypatch):
    """The caller leaves during the split, so only the stages after it can notice."""
    budget = Budget()

    def leave(self, spelled, budget):
        budget.stop()
        return []

    monkeypatch.setattr(search.Search, "find_all", leave)
    with pytest.raises(CallerLeft):
        with_pattern(tmp_path, name, SEARCHED).count(PROSE, budget=budget)


def test_chunks_stop_between_one_and_the_next():
    budget = Budget()
    chunks = loaded("gpt2").chunks("one two three", 1, budget=budget)
    assert next(chunks).text == "one"
    budget.stop()
    with pytest.raises(CallerLeft):
        next(chunks)


def test_cutting_pays_for_its_text_once():
    chunks = loaded("gpt2").chunks("one two three", 2, overlap=1, budget=Budget(3, 13))
    assert [chunk.text for chunk in chunks] == ["one two", " two three"]


def test_a_search_stops_between_its_turns(tmp_path, monkeypatch):
    runaway, budget = with_pattern(tmp_path, "gpt2", RUNAWAY), Budget()

    def leave():
        budget.stop()
        return 0.0

    monkeypatch.setattr(search, "thread_time", leave)
    with pytest.raises(CallerLeft):
        runaway.count("a" * 100_000 + " e", budget=budget)


@pytest.mark.parametrize(
    "work",
    [
        lambda model: model.count("a b c d e"),
        lambda model: model.tokenize("a b c", "d e"),
        lambda model: model.count(Prompt(tuple(map(PlainText, "abcde")))),
        lambda model: model.encode(Prompt(tuple(map(PlainText, "abcde")))),
        lambda model: model.truncate("a b c", 9),
        lambda model: list(model.chunks("a b c", 1)),
        lambda model: list(map(ModelWithIds(model.loaded, model.name).counter(Budget(PLENTY, PLENTY)), "abcde")),
        lambda model: [model.count("a", budget=budget.renewed()) for budget in [Budget(9, 9)] * 5],
    ],
    ids=["pieces", "pair", "counted prompt", "prompt", "truncate", "chunks", "one budget", "renewed budgets"],
)
@pytest.mark.usefixtures("slow_searches")
def test_the_time_limit_is_for_the_whole_request(searching, work):
    with pytest.raises(PatternTimeout):
        work(searching)


@pytest.mark.usefixtures("slow_searches")
def test_each_request_has_a_time_limit_of_its_own(searching):
    assert [searching.count("a b c d") for _ in range(3)] == [4, 4, 4]


@pytest.mark.parametrize("pattern", [r"(?<=a)[a-z]|\bs|\s+(?!\S)|^.", r"\A.|e*", r"(?<![a-z])|s+"])
def test_turns_that_other_threads_cut_short_change_no_match(pattern, monkeypatch):
    """The regex library's timeout fires all the time here, but this thread seems to use no time at all."""
    monkeypatch.setattr(search, "TURN_SECONDS", 2e-6)
    monkeypatch.setattr(search, "BASE_SECONDS", 1e-9)
    monkeypatch.setattr(search, "thread_time", lambda: 0.0)
    pattern += "|q(?=qq)"  # This keeps it from having an automaton.
    ours, compiled = splitter(pattern, "oniguruma"), tokenizers.Regex(pattern)
    for text in [PROSE * 20, *texts(random.Random(pattern), 100)]:
        assert ours(text) == oniguruma_words(compiled, text), text


@pytest.mark.parametrize(("limited", "error"), [("tokens", TooManyTokens), ("bytes", TextTooLong)])
def test_threads_cannot_overdraw_a_budget(limited, error, tmp_path, monkeypatch):
    """There is room for one text. Both threads begin before either has paid, because they meet inside the split."""
    meeting = Barrier(2, timeout=60)

    def meet(self, spelled, budget):
        meeting.wait()
        return []

    monkeypatch.setattr(search.Search, "find_all", meet)
    model = with_pattern(tmp_path, "gpt2", SEARCHED)
    budget = Budget(3, PLENTY) if limited == "tokens" else Budget(PLENTY, 12)

    def encode(text):
        with suppress(error):
            return model.encode(text, budget=budget).tolist()

    with ThreadPoolExecutor(2) as pool:
        assert [ids for ids in pool.map(encode, ["hello world"] * 2) if ids] == [[31373, 995]]
    with pytest.raises(error):
        loaded("gpt2").encode("hello world", budget=budget)


def test_a_long_run_of_marks_is_put_in_order(tmp_path):
    """Such a run has a sort of its own, which can be stopped."""
    document = json.loads(hub_file("gpt2").read_text()) | {"normalizer": {"type": "NFC"}}
    (file := tmp_path / "tokenizer.json").write_text(json.dumps(document))
    text = "a" + "".join(random.Random(0).choices("\u0301\u0300\u0323\u0327\u0316\u05b0", k=1000))
    encoding = tokenserve.load(file).tokenize(text, offsets="char")
    assert (encoding.ids.tolist(), encoding.offsets) == TokenizersReference(file).encode(text, False)
