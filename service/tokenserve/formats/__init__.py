"""Vocabulary files and model folders, each read into the same `ModelFiles`, which holds a pipeline.

To add a file format, write a module here whose `load` makes that of a `VocabularyFile`, and give it a row in
`detect.FILE_FORMATS`. `mistral.load_tekken` is a short example. A reader must touch the disk only through
`FileSet` or `disk`, or the table cache could miss a change. Chat formats are in `tokenserve.chat.formats`.
"""
