"""tokenserve train."""

import errno
import os
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import get_args

import click

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.cli import options
from tokenserve.cli.output import escaped, progress, warn, write, write_json
from tokenserve.errors import InvalidCorpus
from tokenserve.training import trainer
from tokenserve.training.corpus import read_corpus
from tokenserve.training.folder import CONFIG_FILE, check_writable, vocabulary_files
from tokenserve.training.options import Algorithm, Score, SplitName, Style, TrainingOptions
from tokenserve.training.roles import roles_for


@click.command()
@click.option(
    "--algorithm",
    type=click.Choice(get_args(Algorithm)),
    required=True,
    help="The rule that decides which pieces are kept.",
)
@click.option("--vocab-size", type=int, required=True, help="Tokens in all, special ones included.")
@click.option("--output", "-o", type=options.PATH, required=True, help="The folder for tokenizer.json and its config.")
@options.files
@click.option("--special-token", multiple=True, help="Reserve this token. Repeatable.")
@click.option("--bos-token", help="Reserve this token as the start of a text.")
@click.option("--eos-token", help="Reserve this token as the end of a text.")
@click.option("--pad-token", help="Reserve this token as padding.")
@click.option("--chat-template", type=options.PATH, help="A Jinja chat template to put in the config.")
@options.fields
@options.plain
@options.quotes
@options.exclude
@options.no_ignore
@click.option("--held-out", multiple=True, type=options.PATH, help="Report on this text, not the training text.")
@click.option("--lowercase", is_flag=True, help="Lowercase all text.")
@click.option("--nfkc", is_flag=True, help="Normalize all text to NFKC.")
@click.option("--style", type=click.Choice(get_args(Style)), default="bytes", help="BPE: what it merges.")
@click.option(
    "--split", type=click.Choice(get_args(SplitName)), default="cl100k", help="Byte-level BPE: whose split pattern."
)
@click.option(
    "--score",
    type=click.Choice(get_args(Score)),
    default="likelihood",
    help="WordPiece: what makes a pair best. ratio is the textbook rule.",
)
@click.option("--min-frequency", type=int, help="BPE, WordPiece: never merge a rarer pair.")
@click.option("--byte-fallback", is_flag=True, help="Spell unknown characters in bytes.")
@click.option("--collapse-whitespace", is_flag=True, help="Make whitespace one ▁.")
@click.option("--whitespace-pieces", is_flag=True, help="Unigram, SentencePiece-style BPE: learn runs of spaces.")
@click.option("--drop-share", type=float, default=0.2, help="Unigram: the share of pieces dropped each round.")
@click.option("--max-piece-chars", type=int, default=16, help="Unigram: the longest piece.")
@options.charset
@options.as_json
def train(
    algorithm: Algorithm,
    vocab_size: int,
    output: Path,
    files: tuple[Path, ...],
    special_token: tuple[str, ...],
    bos_token: str | None,
    eos_token: str | None,
    pad_token: str | None,
    chat_template: Path | None,
    field: tuple[str, ...],
    plain: bool,
    quotes: bool | None,
    exclude: tuple[str, ...],
    no_ignore: bool,
    held_out: tuple[Path, ...],
    lowercase: bool,
    nfkc: bool,
    style: Style,
    split: SplitName,
    score: Score,
    min_frequency: int | None,
    byte_fallback: bool,
    collapse_whitespace: bool,
    whitespace_pieces: bool,
    drop_share: float,
    max_piece_chars: int,
    charset: str | None,
    as_json: bool,
) -> None:
    """\b
    Example: tokenserve train --algorithm bpe --vocab-size 16000 --output mine corpus/
    """
    how = TrainingOptions(
        algorithm=algorithm,
        vocab_size=vocab_size,
        special_tokens=special_token,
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
        whitespace_pieces=whitespace_pieces,
        bos_token=bos_token,
        eos_token=eos_token,
        pad_token=pad_token,
    )
    warnings.showwarning = lambda message, *_, **__: warn(escaped(f"warning: {message}"))
    not_text = vocabulary_files(output)
    if chat_template is not None:
        # Jinja is slow to import, and most runs have no template.
        from tokenserve.chat.formats.jinja.trial_render import with_chat_template

        how = with_chat_template(how, chat_template)
        not_text.append(chat_template)
    check_writable(output)
    _check_present([*files, *held_out])
    reading = ReadingOptions(
        fields=field, plain=plain, charset=charset, quotes=quotes, exclude=exclude, no_ignore=no_ignore
    )
    unseen = _started(read_corpus(held_out, reading, skip=not_text)) if held_out else None
    with progress() as show:
        trained = trainer.train(read_corpus(files or [STANDARD_INPUT], reading, skip=not_text), how, show)
    path = trained.save(output)
    report = trainer.measure(trained.tokenizer, unseen, trained.report.advice) if unseen else trained.report
    roles = roles_for(how)
    if as_json:
        write_json({"file": str(path), **asdict(report), "config": str(output / CONFIG_FILE), "roles": roles})
        return
    write(f"Wrote {path}: {report.vocab_size:,} tokens.\n")
    measured_on = "the held-out text" if held_out else "a sample of the training text"
    write(f"On {measured_on}: {report.bytes_per_token:.2f} bytes a token, {report.unknown_rate:.2%} unknown.\n")
    stated = [f"{role} {escaped(token)}" for role, token in roles.items()] + ["a chat template"] * bool(chat_template)
    write(f"Wrote {output / CONFIG_FILE}: {', '.join(stated) or 'no special tokens'}.\n")
    if "pad_token" not in roles:
        write("There is no special token to pad with. If you need one, train with --pad-token '<pad>'.\n")
    if report.advice:
        write(f"{report.advice}\n")


def _check_present(paths: list[Path]) -> None:
    for path in paths:
        if path != STANDARD_INPUT and not path.exists():
            raise InvalidCorpus(f"{path}: {os.strerror(errno.ENOENT)}")


def _started(texts: Iterator[str]) -> Iterator[str]:
    """Reads the first text now, so that a wrong field or charset is found before training."""
    return chain([next(texts, "")], texts)
