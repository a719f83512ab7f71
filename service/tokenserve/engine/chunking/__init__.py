"""Splits a text into chunks that fit a number of tokens, and that follow its sections, paragraphs and lines.

`breaks` finds the points at which a text can be cut, `outline` finds its headings and fenced code, and `chunker`
chooses among them.
"""
