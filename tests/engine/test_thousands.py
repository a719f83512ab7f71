"""The pattern that groups digits from a number's end has a matcher of its own, which is held to Oniguruma."""

import random

import pytest
from tokenizers import Regex, pre_tokenizers

from tests.engine.test_patterns import splitter


@pytest.mark.parametrize("digit", [r"\p{N}", "[0-9]"])
@pytest.mark.parametrize("lengths", ["1,3", "2,3", "3"])
def test_the_groups_are_onigurumas(digit, lengths):
    pattern = f"{digit}{{{lengths}}}(?=(?:{digit}{{3}})*(?!{digit}))"
    ours, reference = splitter(pattern, "oniguruma"), pre_tokenizers.Split(Regex(pattern), "isolated")
    seeded = random.Random(0)
    for _ in range(300):
        text = "".join(seeded.choices("1234٣²𝟗aé٠ء ", k=seeded.choice([1, 4, 12, 100])))
        assert ours(text) == [piece for piece, _ in reference.pre_tokenize_str(text)], text
