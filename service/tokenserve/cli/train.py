"""tokenserve train."""

import warnings
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated

import typer

from tokenserve.cli.options import AsJson, Charset, Files
from tokenserve.cli.output import progress, warn, write_json
from tokenserve.plaintext import STANDARD_INPUT
from tokenserve.training import trainer
from tokenserve.training.corpus import read_corpus
from tokenserve.training.options import Algorithm, Score, SplitName, Style, TrainingOptions


def train(
    algorithm: Annotated[Algorithm, typer.Option(help="The rule that decides which pieces are kept.")],
    vocab_size: Annotated[int, typer.Option(help="Tokens in all, special ones included.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for tokenizer.json.")],
    files: Files = None,
    special_token: Annotated[list[str] | None, typer.Option(help="Reserve this token. Repeatable.")] = None,
    field: Annotated[str | None, typer.Option(help="Read JSON Lines, and take this field, such as a.b.")] = None,
    held_out: Annotated[list[Path] | None, typer.Option(help="Report on this text, not the training text.")] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Lowercase all text.")] = False,
    nfkc: Annotated[bool, typer.Option("--nfkc", help="Normalize all text to NFKC.")] = False,
    style: Annotated[Style, typer.Option(help="BPE: what it merges.")] = "bytes",
    split: Annotated[SplitName, typer.Option(help="Byte-level BPE: whose split pattern.")] = "cl100k",
    score: Annotated[Score, typer.Option(help="WordPiece: what makes a pair best.")] = "ratio",
    min_frequency: Annotated[int | None, typer.Option(help="BPE, WordPiece: never merge a rarer pair.")] = None,
    byte_fallback: Annotated[bool, typer.Option("--byte-fallback", help="Spell unknown characters in bytes.")] = False,
    collapse_whitespace: Annotated[bool, typer.Option("--collapse-whitespace", help="Make whitespace one ▁.")] = False,
    drop_share: Annotated[float, typer.Option(help="Unigram: the share of pieces dropped each round.")] = 0.2,
    max_piece_chars: Annotated[int, typer.Option(help="Unigram: the longest piece.")] = 16,
    charset: Charset = None,
    as_json: AsJson = False,
) -> None:
    """\b
    Example: tokenserve train --algorithm bpe --vocab-size 16000 --output mine corpus/
    """
    options = TrainingOptions(
        algorithm=algorithm,
        vocab_size=vocab_size,
        special_tokens=special_token or (),
        lowercase=lowercase,
        nfkc=nfkc,
        style=style,
        split=split,
        score=score,
        min_frequency=min_frequency,
        byte_fallback=byte_fallback,
        collapse_whitespace=collapse_whitespace,
        drop_share=drop_share,
        max_piece_chars=max_piece_chars,
    )
    _check_writable(output)
    warnings.showwarning = lambda message, *_, **__: warn(f"warning: {message}")
    with progress() as show:
        texts = read_corpus(files or [STANDARD_INPUT], field, charset, skip=output / "tokenizer.json")
        trained = trainer.train(texts, options, show)
    path = trained.save(output)
    report = trainer.measure(trained.tokenizer, read_corpus(held_out, field, charset)) if held_out else trained.report
    if as_json:
        write_json({"file": str(path), **asdict(report)})
        return
    print(f"Wrote {path}: {report.vocab_size:,} tokens.")
    measured_on = "the held-out text" if held_out else "a sample of the training text"
    print(f"On {measured_on}: {report.bytes_per_token:.2f} bytes a token, {report.unknown_rate:.2%} unknown.")


def _check_writable(folder: Path) -> None:
    """Better to learn this before training than after."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        TemporaryFile(dir=existing).close()
    except OSError as error:
        raise OSError(f"cannot write to {folder}: {error.strerror}") from None
