"""Times `tokenserve count` on one large text and on a Parquet folder of the same size, and takes its peak memory.

The text is a folder's, repeated, so most of its words are in the word cache. The figure that matters is the memory.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from load.measures import run_command, text_of

ROW_CHARS = 2000
PARQUET_FILES = 4


def write_parquet(folder: Path, text: str, copies: int) -> None:
    """Each file is one row group, which is the hardest case for a reader's memory."""
    import pyarrow.parquet

    rows = pyarrow.table({"text": [text[at : at + ROW_CHARS] for at in range(0, len(text), ROW_CHARS)]})
    for index in range(PARQUET_FILES):
        table = pyarrow.concat_tables([rows] * -(-copies // PARQUET_FILES))
        pyarrow.parquet.write_table(table, folder / f"{index}.parquet", row_group_size=len(table))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of text")
    parser.add_argument("--gigabytes", type=float, default=2)
    parser.add_argument("--vocabularies", nargs="+", default=["gpt-4o", "bert-base-uncased"])
    arguments = parser.parse_args()
    text = text_of(arguments.folder)
    copies = int(arguments.gigabytes * 1e9 // len(data := text.encode())) + 1
    with TemporaryDirectory() as scratch:
        with (plain := Path(scratch, "text.txt")).open("wb") as file:
            file.writelines([data] * copies)
        (columns := Path(scratch, "parquet")).mkdir()
        write_parquet(columns, text, copies)
        for name in arguments.vocabularies:
            for label, given in (("text", [plain]), ("Parquet", ["--field", "text", columns])):
                output, seconds, peak = run_command("count", "--vocabulary", name, "--cost", "--json", *given)
                print(f"{name}, {label}: {json.loads(output)['total']:,} tokens, {seconds:.1f} s, {peak:.0f} MB")


if __name__ == "__main__":
    main()
