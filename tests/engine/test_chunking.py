import random
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
import regex
from tokenserve.base.budget import Budget
from tokenserve.engine.chunking import breaks
from tokenserve.engine.chunking.outline import Outline
from tokenserve.errors import CallerLeft

from tests.references import loaded

ROOT = Path(__file__).parents[2]
SENTENCE = "The boats came in at dawn."  # 7 tokens in gpt2.
LINES = f"{SENTENCE}\n" * 3


def split(text, limit, overlap=0, model="gpt2"):
    chunks = list(loaded(model).chunks(text, limit, overlap=overlap))
    assert (chunks[0].start, chunks[-1].end) == (0, len(text))
    assert all(one.start < other.start <= one.end < other.end for one, other in pairwise(chunks))
    for chunk in chunks:
        assert chunk.text == text[chunk.start : chunk.end]
        assert chunk.count == loaded(model).count(chunk.text, add_special_tokens=True) <= limit
    return chunks


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("limit", "parts"),
    [
        pytest.param(50, [f"# One\n\n{LINES}\n", f"# Two\n\n{SENTENCE}\n\n{LINES}"], id="section"),
        pytest.param(52, [f"{LINES}\n", f"Two\n===\n\n{SENTENCE}\n\n{LINES}"], id="underlined"),
        pytest.param(44, [f"{LINES}\n", LINES], id="paragraph"),
        pytest.param(13, [f"{SENTENCE}\n", f"Yes. {SENTENCE}"], id="line"),
        pytest.param(12, [SENTENCE, " Then Dr. Lee went down to the quay."], id="sentence"),
        pytest.param(4, ["one two three", " unhappiness"], id="word"),
        pytest.param(36, [f"{LINES}\n", f"# A\n\n## B\n\n{SENTENCE} {SENTENCE}"], id="two headings"),
        pytest.param(50, [f"{LINES}\n", f"```sh\nls\n\n# Not a heading\n{LINES}```\n"], id="fence"),
        pytest.param(
            54, [f"{LINES}\n", "def f():\n    a = 1\n\n    b = 2\n    c = 3\n    return a + b + c\n"], id="code"
        ),
    ],
)
def test_a_chunk_starts_at_the_largest_break(limit, parts, newline):
    parts = [part.replace("\n", newline) for part in parts]
    assert [chunk.text for chunk in split("".join(parts), limit)] == parts


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("\ufeff# A\nx\n## B\r\nx\n#no\n####### no\n    # no\nx", ["# A", "## B"]),
        ("````\n```\n# no\n````\n# A\nx\n~~~\n# no", ["# A"]),
        ("- ```\n  x\n  ```\n# A\nx\n```x``` is inline\n# B\nx", ["# A", "# B"]),
        ("A\n---\nx\n\n---\n\nTitle\n~~~~~\nx\n\n===\nB\n===\nx", ["A", "Title", "==="]),
        ("# A comment\n# of two lines\nx = 1", []),
    ],
)
def test_what_is_a_heading(text, titles):
    assert [text[start:].splitlines()[0] for start in Outline(text, Budget()).headings.starts] == titles


def test_a_short_paragraph_is_not_left_alone_before_one_that_must_be_divided():
    assert split(f"{SENTENCE}\n\n{LINES * 9}", 60)[0].count > 50


@pytest.mark.parametrize("model", ["gpt2", "roberta-base", "bert-base-uncased", "t5-small"])
def test_an_overlap_starts_at_a_line_a_sentence_or_a_word(model):
    for text, overlap, start in [
        (LINES * 9, 12, "The"),
        (f"{SENTENCE} " * 30, 12, " The"),
        (" xylophonist" * 40, 7, " xy"),
    ]:
        chunks = split(text, 40, overlap, model)
        assert len(chunks) > 2
        assert all(other.text.startswith(start) and other.start < one.end for one, other in pairwise(chunks))


@pytest.mark.parametrize("model", ["gpt2", "roberta-base", "bert-base-uncased", "t5-small"])
def test_no_chunk_adds_only_white_space_or_ends_on_a_heading(model):
    chance = random.Random(0)
    parts = ["one", " two", " unhappiness", "end.", "x\n", "x\n\n", "x\r\n", "x   ", "x\n\n# Title\n\nx"]
    for _ in range(300):
        text = "".join(chance.choices(parts, [4, 9, 4, 3, 2, 2, 1, 1, 1], k=chance.randint(1, 50))) + "\n\n"
        chunks = split(text, chance.randint(12, 30), chance.choice([0, 3, 9]), model)
        for done, end in pairwise([0, *(chunk.end for chunk in chunks)]):
            assert text[done:end].strip(), text
            assert not text[:end].rstrip().endswith(("#", "Title")), text


def test_white_space_that_no_chunk_can_hold_is_not_lost():
    text = "a" + " " * 99 + "b"
    assert "".join(chunk.text for chunk in split(text, 8)) == text


def test_a_script_without_spaces_is_cut_after_its_sentences():
    assert all(chunk.text.endswith("。」") for chunk in split("「猫が窓のそばで寝ている。」" * 20, 70, 30))


@pytest.mark.parametrize("overlap", [0, 9])
@pytest.mark.parametrize("unit", ["👩‍👩‍👧", "🇫🇷🇩🇪", "e\u0301\u0323", "น้ำที่นี่", "किताबें"])
def test_graphemes_stay_whole(unit, overlap):
    text = unit * 60
    edges = {0, *accumulate(map(len, regex.findall(r"\X", text)))}
    for limit in (23, 250):
        assert {point for chunk in split(text, limit, overlap) for point in (chunk.start, chunk.end)} <= edges


@pytest.mark.parametrize("pattern", ["docs/[a-d]*.md", "service/tokenserve/engine/[a-d]*.py"])
def test_chunks_of_real_files_start_lines(pattern):
    texts = [path.read_text() for path in ROOT.glob(pattern)]
    before = [text[chunk.start - 1] for text in texts for chunk in split(text, 256)[1:]]
    assert before.count("\n") > 0.95 * len(before) > 20


@pytest.mark.parametrize("shift", range(-4, 5))
def test_breaks_and_headings_are_found_across_blocks(shift):
    filler, budget = "a" * (breaks.SEARCH_BLOCK + shift), Budget()
    text, point = f"{filler}\n \n# A\n{filler[4:]}", len(filler) + 3
    assert breaks.PARAGRAPH.first(text, 0, len(text), budget) == point
    assert breaks.PARAGRAPH.last(text, 0, len(text), budget) == point
    assert list(Outline(text, budget).headings.starts) == [point]


def test_the_search_for_headings_stops_when_its_caller_has_left():
    (budget := Budget()).stop()
    with pytest.raises(CallerLeft):
        Outline("## A\n" * 99, budget)
