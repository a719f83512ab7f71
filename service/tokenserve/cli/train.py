"""tokenserve train."""

import errno
import os
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from tokenserve.base.plaintext import STANDARD_INPUT
from tokenserve.base.records.data_sets import ReadingOptions
from tokenserve.cli.options import AsJson, Charset, Exclude, Fields, Files, NoIgnore, Plain, Quotes
from tokenserve.cli.output import escaped, progress, warn, write, write_json
from tokenserve.errors import InvalidCorpus
from tokenserve.training import trainer
from tokenserve.training.corpus import read_corpus
from tokenserve.training.folder import CONFIG_FILE, check_writable, vocabulary_files
from tokenserve.training.options import Algorithm, Score, SplitName, Style, TrainingOptions
from tokenserve.training.roles import roles_for


def train(
    algorithm: Annotated[Algorithm, typer.Option(help="The rule that decides which pieces are kept.")],
    vocab_size: Annotated[int, typer.Option(help="Tokens in all, special ones included.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for tokenizer.json and its config.")],
    files: Files = None,
    special_token: Annotated[list[str] | None, typer.Option(help="Reserve this token. Repeatable.")] = None,
    bos_token: Annotated[str | None, typer.Option(help="Reserve this token as the start of a text.")] = None,
    eos_token: Annotated[str | None, typer.Option(help="Reserve this token as the end of a text.")] = None,
    pad_token: Annotated[str | None, typer.Option(help="Reserve this token as padding.")] = None,
    chat_template: Annotated[Path | None, typer.Option(help="A Jinja chat template to put in the config.")] = None,
    field: Fields = None,
    plain: Plain = False,
    quotes: Quotes = None,
    exclude: Exclude = None,
    no_ignore: NoIgnore = False,
    held_out: Annotated[list[Path] | None, typer.Option(help="Report on this text, not the training text.")] = None,
    lowercase: Annotated[bool, typer.Option("--lowercase", help="Lowercase all text.")] = False,
    nfkc: Annotated[bool, typer.Option("--nfkc", help="Normalize all text to NFKC.")] = False,
    style: Annotated[Style, typer.Option(help="BPE: what it merges.")] = "bytes",
    split: Annotated[SplitName, typer.Option(help="Byte-level BPE: whose split pattern.")] = "cl100k",
    score: Annotated[
        Score, typer.Option(help="WordPiece: what makes a pair best. ratio is the textbook rule.")
    ] = "likelihood",
    min_frequency: Annotated[int | None, typer.Option(help="BPE, WordPiece: never merge a rarer pair.")] = None,
    byte_fallback: Annotated[bool, typer.Option("--byte-fallback", help="Spell unknown characters in bytes.")] = False,
    collapse_whitespace: Annotated[bool, typer.Option("--collapse-whitespace", help="Make whitespace one ▁.")] = False,
    whitespace_pieces: Annotated[
        bool, typer.Option("--whitespace-pieces", help="Unigram, SentencePiece-style BPE: learn runs of spaces.")
    ] = False,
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

        options = with_chat_template(options, chat_template)
        not_text.append(chat_template)
    check_writable(output)
    _check_present([*(files or ()), *(held_out or ())])
    reading = ReadingOptions(
        fields=field or (), plain=plain, charset=charset, quotes=quotes, exclude=exclude or (), no_ignore=no_ignore
    )
    unseen = _started(read_corpus(held_out, reading, skip=not_text)) if held_out else None
    with progress() as show:
        trained = trainer.train(read_corpus(files or [STANDARD_INPUT], reading, skip=not_text), options, show)
    path = trained.save(output)
    report = trainer.measure(trained.tokenizer, unseen, trained.report.advice) if unseen else trained.report
    roles = roles_for(options)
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
