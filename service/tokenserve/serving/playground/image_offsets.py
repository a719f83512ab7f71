"""Where in a prompt's text each token belongs, once its images' markers have become spans."""

from collections.abc import Iterable, Sequence

from tokenserve.serving.playground.prompt_spans import Span


def expanded_offsets(
    text: str, marked: Iterable[tuple[int, Span]], ids: Sequence[int], images: Iterable[range]
) -> list[Span] | None:
    """`marked` has the text's own ids and offsets. None if `ids` differ from them in more than the `images`.

    All the tokens of an image get its marker's place, with any white space that its span has taken in, as Gemma 3's do.

    >>> marked = [(1, (0, 1)), (9, (1, 4)), (2, (4, 5)), (3, (5, 6))]
    >>> expanded_offsets("a<i> b", marked, [1, 8, 8, 3], [range(1, 3)])
    [(0, 1), (1, 5), (1, 5), (5, 6)]
    """
    tokens, lengths = list(marked)[::-1], {image.start: len(image) for image in images}
    offsets: list[Span] = []

    def next_is_space() -> bool:
        return bool(tokens) and text[slice(*tokens[-1][1])].isspace()

    def next_is_wanted(at: int) -> bool:
        return at < len(ids) and bool(tokens) and tokens[-1][0] == ids[at]

    while tokens:
        if (at := len(offsets)) in lengths:
            start, length = tokens[-1][1][0], lengths.pop(at)
            while next_is_space() and len(tokens) > 1:
                tokens.pop()
            end = tokens.pop()[1][1]
            if next_is_space() and not next_is_wanted(at + length):
                end = tokens.pop()[1][1]
            offsets += [(start, end)] * length
        elif next_is_wanted(at):
            offsets.append(tokens.pop()[1])
        else:
            return None
    return offsets if len(offsets) == len(ids) and not lengths else None
