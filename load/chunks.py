"""Chunks real Markdown and code with tokenserve, semchunk, chonkie and LangChain, and compares speed and quality.

    python -m load.chunks FOLDER...

It reads the .md and .py files in the folders. Every splitter gets each file once, in turn, so that no cache has seen
it. The peers get their fastest way to count. It needs semchunk, chonkie, langchain-text-splitters and markdown-it-py.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import process_time
from typing import Any

import chonkie
import semchunk
import tiktoken
import tokenserve
import tokie
from huggingface_hub import hf_hub_download
from langchain_text_splitters import RecursiveCharacterTextSplitter
from markdown_it import MarkdownIt

VOCABULARY = "gpt2"  # Both tiktoken and tokie have it.
Split = Callable[[str], list[Any]]


def splitters(limit: int, count: Callable[[str], int]) -> dict[str, Split]:
    model, encoding = tokenserve.load(VOCABULARY), tiktoken.get_encoding(VOCABULARY)
    # Each splitter has a tokie of its own, so that none finds the words that another has just cached.
    new_tokie = partial(tokie.Tokenizer.from_json, hf_hub_download(VOCABULARY, "tokenizer.json"))
    found: dict[str, Split] = {"tokenserve": lambda text: list(model.chunks(text, limit))}
    for name, counter in (("tiktoken", lambda: count), ("tokie", lambda: new_tokie().count_tokens)):
        found[f"semchunk, {name}"] = semchunk.chunkerify(counter(), limit)
        found[f"LangChain, {name}"] = RecursiveCharacterTextSplitter(
            chunk_size=limit, chunk_overlap=0, length_function=counter()
        ).split_text
    for name, tokenizer in (("tiktoken", lambda: encoding), ("tokie", new_tokie)):
        found[f"chonkie recursive, {name}"] = chonkie.RecursiveChunker(tokenizer(), chunk_size=limit).chunk
        found[f"chonkie fixed windows, {name}"] = chonkie.TokenChunker(tokenizer(), chunk_size=limit).chunk
    return found


def documents(folders: list[Path], suffix: str, size: int) -> list[str]:
    """A seeded choice of different files, of about `size` characters in all."""
    paths = sorted(path for folder in folders for path in folder.rglob(f"*{suffix}") if path.is_file())
    random.Random(0).shuffle(paths)
    texts: dict[str, None] = {}
    for path in paths:
        text = path.read_text(errors="replace")
        if 2_000 < len(text) < 200_000 and "<|endoftext|>" not in text and text not in texts:
            texts[text] = None
            if (size := size - len(text)) < 0:
                break
    return list(texts)


def heading_lines(text: str) -> set[int]:
    """The lines of headings, by a CommonMark parser."""
    tokens = MarkdownIt().disable("inline").parse(text)
    return {line for token in tokens if token.type == "heading_open" and token.map for line in range(*token.map)}


def quality(text: str, chunks: list[str], headings: set[int], limit: int, count: Callable[[str], int]) -> Counter[str]:
    """A text's first chunk always starts a line, so only the cuts are judged. Peers strip white space from chunks."""
    tally, at = Counter[str](), 0
    for index, chunk in enumerate(chunks):
        tokens = count(chunk)
        tally.update(chunks=1, tokens=tokens, over=tokens > limit)
        if (start := text.find(chunk, at)) < 0:  # A fixed window has cut a character in two.
            continue
        at = start + len(chunk)
        if index:
            tally.update(cuts=1, at_line=not text[text.rfind("\n", 0, start) + 1 : start].strip())
        if headings and index < len(chunks) - 1:
            tally.update(on_heading=text.count("\n", 0, start + len(chunk.rstrip())) in headings)
    return tally


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--megabytes", type=float, default=4, help="of each kind of file")
    options = parser.parse_args()
    encoding = tiktoken.get_encoding(VOCABULARY)

    def count(text: str) -> int:
        return len(encoding.encode_ordinary(text))

    splits = splitters(options.max_tokens, count)
    for split in splits.values():
        split("Whatever is built on first use is not timed.\n\n" * 200)
    for suffix in (".md", ".py"):
        texts = documents(options.folders, suffix, int(options.megabytes * 1e6))
        seconds, tallies = dict.fromkeys(splits, 0.0), {name: Counter[str]() for name in splits}
        for text in texts:
            headings = heading_lines(text) if suffix == ".md" else set()
            for name, split in splits.items():
                began = process_time()
                chunks = split(text)
                seconds[name] += process_time() - began
                parts = [getattr(chunk, "text", chunk) for chunk in chunks]
                tallies[name] += quality(text, parts, headings, options.max_tokens, count)
        if texts:
            report(f"{len(texts)} {suffix} files", sum(len(text.encode()) for text in texts) / 1e6, seconds, tallies)


def report(title: str, megabytes: float, seconds: dict[str, float], tallies: dict[str, Counter[str]]) -> None:
    print(f"\n{title}, {megabytes:.1f} MB\n")
    print("| Splitter | MB/s | Our lead | Start a line | End on a heading | Over the limit | Mean tokens |")
    print("|---|---|---|---|---|---|---|")
    for name, tally in tallies.items():
        print(
            f"| {name} | {megabytes / seconds[name]:.1f} | {seconds[name] / seconds['tokenserve']:.2f} "
            f"| {tally['at_line'] / max(tally['cuts'], 1):.1%} | {tally['on_heading']} | {tally['over']} "
            f"| {tally['tokens'] / tally['chunks']:.0f} |"
        )


if __name__ == "__main__":
    main()
