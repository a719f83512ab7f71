"""The compiled loops. They work on UTF-8 bytes, without the GIL, and trust tables that were checked at load.

The modules at this level are what Python calls for each text: `encoder` (text to ids), `decoder` (ids to text) and
`offsets`. The folders follow the pipeline, and each uses only those above it in this list:

    base/       memory, UTF-8, Python strings, and the C and vector code
    tables/     read-only lookup tables
    chain/      how stages hand text to each other; added tokens; pattern matchers
    normalize/  the stages that rewrite text
    split/      the stages that cut text into words
    models/     the last stage, which turns words into ids, and its cache
    batch/      many texts in one call, through `encoder`

Start reading at chain/stage.pxd. Three techniques recur:

- Reading or writing too much. Copying a fixed 16 or 32 bytes is quicker than copying an exact number, so buffers have
  spare bytes at the end (PADDING, in base/memory.pxd). A function that relies on them says so.
- Writing always, and keeping sometimes. The CPU cannot predict where a word ends or whether it is in a cache, and each
  wrong guess is costly. So a loop writes its item in any case and then adds 0 or 1 to its count; an item that was not
  counted is overwritten by the next. Likewise `value & -flag` is `value` if the flag is 1, and 0 if it is 0.
- Prefetching. Large tables do not fit the CPU's caches, so one pass asks for the memory that many lookups will need,
  and a second pass reads it. The waits then overlap.

Pictures of packed numbers have the highest bit on the left. Pictures of memory, and of masks with one bit for each
byte of text, have the first byte on the left.
"""
