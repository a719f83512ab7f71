"""What a file's name says of its content."""

import re


def _ending_in(endings: str) -> re.Pattern[str]:
    return re.compile(rf"\.(?:{'|'.join(endings.split())})(?:\.(?:gz|zstd?))?$", re.IGNORECASE)


DATA_FILE = _ending_in("jsonl ndjson json csv tsv parquet arrows? feather")
JSON_LINES = _ending_in("jsonl ndjson")
JSON = _ending_in("json")
TABLE = _ending_in("csv tsv")
TSV = _ending_in("tsv")
TXT = _ending_in("txt")
TEXT_FILE = _ending_in("txt md rst jsonl ndjson json csv tsv")
PARQUET = _ending_in("parquet")
ARROW_FILE = _ending_in("arrows? feather")
OTHER_DATA_FILE = _ending_in("bz2 xz lz4 zip xlsx? orc avro")
SOURCE_CODE = _ending_in(
    "c cc cjs clj cpp cs css cu cxx dart elm erl ex exs f90 go groovy h hpp hs ipynb java jl js jsx kt lua m mjs ml mm "
    "nim php pl proto ps1 py pyi pyx r rb rs scala scss sh sol sql svelte swift tf ts tsx vue zig"
)
# Spark, Dask and datasets write these beside the data.
BOOKKEEPING = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|_temporary|dataset_(infos?|dict)\.json"
    r"|cache-[0-9a-f]{16}(_\d+_of_\d+)?\.arrow"
)
ABOUT_A_FOLDER = re.compile(r"(?:README|LICEN[CS]E).*", re.IGNORECASE)
# A README may have a table in it, whose columns are the data's.
DOCUMENT = re.compile(rf"{ABOUT_A_FOLDER.pattern}|.*\.(?:md|rst)", re.IGNORECASE)
