"""A pipeline's kernels and tables, and what the rest of tokenserve needs of a tokenizer that its users do not."""

from collections.abc import Iterable
from dataclasses import replace

from tokenserve.base.properties import cached_property
from tokenserve.engine import byte_level, gil_slices, planner
from tokenserve.engine.batches.padding import Padding
from tokenserve.engine.cut_points import CutPoints
from tokenserve.engine.decoding import NO_LIMIT, Decoding, plan_decoding
from tokenserve.engine.kernels.decoder import IdDecoder
from tokenserve.engine.kernels.encoder import Encoder
from tokenserve.engine.kernels.models.word_encoder import WordEncoder
from tokenserve.engine.kernels.split.merge_boundaries import MergeBoundarySplitter
from tokenserve.engine.pipeline import Bpe, Pipeline
from tokenserve.engine.post_processor import Encoding, TextSlot, added_count, assemble, ids_around
from tokenserve.engine.prompt import Prompt, Segment

USUAL_PAD_TOKENS = ("[PAD]", "<pad>")


class CompiledPipeline:
    """It is slow to build and large, so all the tokenizers of one vocabulary share one, as their `compiled`."""

    def __init__(self, pipeline: Pipeline, like: "CompiledPipeline | None" = None) -> None:
        """It shares what it can with `like`, if that has the very same object as its pipeline's `model`."""
        self.pipeline = pipeline
        self._model_stage: WordEncoder = (
            like._model_stage
            if like and planner.have_same_model_stage(pipeline, like.pipeline)
            else planner.plan_model(pipeline)
        )
        self._merge_boundaries: MergeBoundarySplitter | None = (
            like._merge_boundaries
            if like and pipeline.model is like.pipeline.model
            else planner.plan_merge_boundaries(pipeline.model)
        )
        if like and planner.have_same_encoder(pipeline, like.pipeline):
            self.added: dict[int, str] = like.added
            self.encoder: Encoder = like.encoder
        else:
            self.added = planner.added_spellings(pipeline)
            self.encoder = planner.plan_encoder(pipeline, self.added, self._merge_boundaries, self._model_stage)
        self.vocab_size = max(len(pipeline.model.vocabulary), max(self.added, default=0) + 1)
        # Whether some pattern needs the regex library, which is far slower than the rest.
        self.uses_regex = self.encoder.uses_regex
        self.added_count = added_count(pipeline.post_processor.single)
        self.text_copies = len(pipeline.post_processor.single) - self.added_count
        # Whether one text's ids are given as they are: without add_special_tokens, and with it.
        self.is_plain = pipeline.post_processor.layout(1, False) == (TextSlot(0),)
        self.is_plain_with_special = pipeline.post_processor.layout(1, True) == (TextSlot(0),)
        # The ids that go before and after one text's: without add_special_tokens, and with it.
        self.surroundings = [ids_around(pipeline.post_processor.layout(1, adds)) for adds in (False, True)]

    @cached_property
    def decoding(self) -> Decoding:
        return plan_decoding(self.pipeline, self.added)

    @cached_property
    def literal_encoder(self) -> Encoder:
        """The encoder of `LiteralText`, which looks for no added token."""
        return planner.plan_encoder(
            self.pipeline, self.added, self._merge_boundaries, self._model_stage, finds_added=False
        )

    @cached_property
    def is_byte_level(self) -> bool:
        """Whether its tokens are runs of bytes, so that one may hold part of a character."""
        return planner.reads_bytes(self.pipeline)

    @property
    def special_tokens(self) -> dict[str, int]:
        return {token.content: token.id for token in self.pipeline.added_tokens if token.special}

    @cached_property
    def padding(self) -> Padding:
        """What a batch is padded with, and on which side."""
        padding, special = self.pipeline.padding, self.special_tokens
        usual = next((special[name] for name in USUAL_PAD_TOKENS if name in special), None)
        return replace(padding, id=usual) if padding.id is None else padding

    def pieces(self, ids: Iterable[int]) -> list[str]:
        model, added = self.pipeline.model, self.added
        spell = byte_level.spell if isinstance(model, Bpe) and model.raw_bytes else bytes.decode
        checked = self.decoding.select(ids, False)
        return gil_slices.map_distinct(lambda id: added.get(id) or spell(model.vocabulary.token(id) or b""), checked)

    def token_to_id(self, piece: str) -> int | None:
        if (id := self._added_ids.get(piece)) is not None:
            return id
        model = self.pipeline.model
        if isinstance(model, Bpe) and model.raw_bytes:
            token = byte_level.unspell(piece)
            return model.vocabulary.id_of(token) if byte_level.spell(token) == piece else None
        return model.vocabulary.id_of(piece.encode(errors="surrogatepass"))

    def joined_bytes(self, ids: Iterable[int], max_bytes: int = NO_LIMIT) -> bytes:
        """The `token_bytes` of each id, end to end. More than `max_bytes` of them is an error.

        >>> import tokenserve
        >>> tokenserve.load("gpt2").compiled.joined_bytes([31373, 995])
        b'hello world'
        """
        return self._raw_decoder.join_bytes(self.decoding.select(ids, False), max_bytes)

    def with_special_tokens(self, encoding: Encoding) -> Encoding:
        """One text's encoding, with the tokens that `add_special_tokens` would have put around it."""
        return assemble(self.pipeline.post_processor.single, encoding)

    def spell(self, prompt: Prompt) -> str:
        """A prompt as one string, with its ids spelled out. This is the string that its offsets refer to."""
        return "".join(map(self.spell_segment, prompt.segments))

    def spell_segment(self, segment: Segment) -> str:
        return self.pieces([segment])[0] if isinstance(segment, int) else segment.text

    def can_cut(self, left: str, right: str) -> bool:
        """Whether, wherever these two stand side by side, the ids on each side are sure not to depend on the other.

        >>> import tokenserve
        >>> compiled = tokenserve.load("gpt2").compiled
        >>> compiled.can_cut("hello", " world"), compiled.can_cut("hel", "lo world")
        (True, False)
        """
        return self._cut_points.holds(left, right)

    @cached_property
    def _added_ids(self) -> dict[str, int]:
        return {token.content: token.id for token in self.pipeline.added_tokens}

    @cached_property
    def _cut_points(self) -> CutPoints:
        return CutPoints(self.pipeline, self.added)

    @cached_property
    def _raw_decoder(self) -> IdDecoder:
        """Here an added token that decodes to nothing, as SentencePiece's <s> does, is its own spelling."""
        return self.decoding.id_decoder.with_empty_filled({id: text.encode() for id, text in self.added.items()})


def derive_tables(pipeline: Pipeline) -> None:
    """Builds the tables that the pipeline's model keeps, so that they are pickled with it."""
    _ = CompiledPipeline(pipeline).decoding
