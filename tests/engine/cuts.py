"""Checks the places where a text is said to be safe to cut."""

from tokenserve.engine.long_texts import exact_slices


def streamed_count(model, text, block_size, **options):
    """The count, and how many slices it took."""
    blocks = (text[at : at + block_size] for at in range(0, len(text), block_size))
    slices = list(exact_slices(blocks, model.compiled.can_cut))
    return sum(sign * model.count(part, **options) for part, sign in slices), len(slices)


def assert_every_cut_is_safe(model, text, side, **options):
    """This tries every point, with far less text around it than a count gives the proof."""
    whole = model.count(text, **options)
    for at in range(side, len(text) - side + 1):
        start, end = at - side, at + side
        if model.compiled.can_cut(text[start:at], text[at:end]):
            before, overlap, after = (
                model.count(part, **options) for part in (text[:end], text[start:end], text[start:])
            )
            assert before - overlap + after == whole, (text[:at], text[at:])
