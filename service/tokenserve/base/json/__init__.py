"""JSON that is read and written within limits, in steps short enough that other threads can run in between.

Other packages use `reader`, `writer` and `id_arrays`. Behind the reader, `scanner` looks at JSON without parsing it,
`pieces` hands a large body to orjson a piece at a time, and `parser` follows the rules of Python's `json` module.
"""
