"""The same texts in each format that data sets come in, as pandas and pyarrow write them."""

import pandas
import pyarrow


def _write_zstd(frame, path):
    with pyarrow.CompressedOutputStream(str(path), "zstd") as stream:
        stream.write(frame.to_json(orient="records", lines=True).encode())


WRITERS = {
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, force_ascii=False),
    "rows.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.jsonl.zst": _write_zstd,
    "rows.json": lambda frame, path: frame.to_json(path, orient="records"),
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "rows.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "rows.parquet": lambda frame, path: frame.to_parquet(path, row_group_size=100),
    "rows.arrow": lambda frame, path: frame.to_feather(path),
}


def write_texts(path, texts):
    WRITERS[path.name](pandas.DataFrame({"id": range(len(texts)), "text": texts}), path)
    return path
