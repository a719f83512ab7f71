import pytest

from tests.references import TokenizersReference, hub_file, loaded
from tests.texts import PROSE


@pytest.mark.parametrize("library", ["langchain", "llama_index"])
def test_chunks_fill_their_budget_and_stay_within_it(recipe, library):
    splitter = recipe(f"from {library}", model=loaded("bert-base-uncased"))["splitter"]
    reference = TokenizersReference(hub_file("bert-base-uncased"))
    sizes = [len(reference.encode(chunk, False)[0]) for chunk in splitter.split_text(PROSE * 20)]
    assert len(sizes) > 4
    assert 200 < min(sizes[:-1]) <= max(sizes) <= 254
