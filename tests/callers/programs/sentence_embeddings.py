from sentence_transformers import SentenceTransformer
from sentence_transformers.base.modules import Transformer
from sentence_transformers.sentence_transformer.modules import Pooling

from tests.callers.samples import TEXTS

NAME = "sentence-transformers/all-MiniLM-L6-v2"


def keeping_case(**options):
    """With `do_lower_case`, sentence-transformers replaces the normalizer of a tokenizer that it has loaded."""
    encoder = Transformer(NAME, processor_kwargs={"do_lower_case": False}, max_seq_length=64, **options)
    return SentenceTransformer(modules=[encoder, Pooling(384)], device="cpu")


results = {
    "as published": SentenceTransformer(NAME, device="cpu").encode(TEXTS).tolist(),
    "cased": keeping_case().encode(TEXTS[:8]).tolist(),
    "lower case": keeping_case(do_lower_case=True).encode(TEXTS[:8]).tolist(),
}
results["the case matters"] = results["cased"] != results["lower case"]
