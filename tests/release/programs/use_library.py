"""A program written for the release's library. It prints what it gets from each vocabulary in its arguments."""

import dataclasses
import json
import sys

import tokenserve

TEXT = "Größe 🧪 isn't  12345 東京 ﬁnd <|mine|> </s>\r\n\nThe tokenizers count, split and merge. Привет!"


def failure(call):
    try:
        call()
    except tokenserve.TokenserveError as error:
        return {"code": error.code, "param": error.param, "limit": error.limit, "message": type(error.message).__name__}
    return None


def results(source):
    tokenizer = tokenserve.load(source)
    ids = tokenizer.encode(TEXT, add_special_tokens=True, parse_special_tokens=True)
    pair = tokenizer.tokenize(TEXT, "A pair.", add_special_tokens=True, offsets="char", max_tokens=20)
    single = tokenizer.tokenize(TEXT, offsets="byte")
    truncation, chunks = tokenizer.truncate(TEXT, 12, keep="end"), list(tokenizer.chunks(TEXT, 16, overlap=2))
    stream = tokenizer.stream_decoder()
    return {
        "properties": [tokenizer.algorithm, tokenizer.vocab_size, tokenizer.is_byte_level],
        "special_tokens": tokenizer.special_tokens,
        "ids": [ids.typecode, ids.tolist(), tokenizer.encode(TEXT).tolist()],
        "count": tokenizer.count(TEXT),
        "decoded": [tokenizer.decode(ids), tokenizer.decode(ids, skip_special_tokens=True)],
        "streamed": [*map(stream.feed, ids), stream.finish()],
        "first_pieces": tokenizer.pieces(range(min(tokenizer.vocab_size, 400))),
        "token_bytes": [tokenizer.token_bytes(id).hex() for id in ids],
        "pair": [pair.ids.tolist(), pair.type_ids.tolist(), pair.offsets],
        "ends": [single.first(3).offsets, single.last(3).spans.tolist()],
        "with_special_tokens": tokenizer.with_special_tokens(single).ids.tolist(),
        "truncation": [truncation.text, truncation.count, truncation.truncated],
        "chunks": [dataclasses.asdict(chunk) for chunk in chunks],
        "explained": [dataclasses.asdict(word) for word in tokenizer.explain("tokenizers größe", nbest=2)],
        "result_classes": [
            isinstance(tokenizer, tokenserve.Tokenizer),
            isinstance(pair, tokenserve.Encoding),
            isinstance(truncation, tokenserve.Truncation),
            isinstance(chunks[0], tokenserve.Chunk),
            isinstance(stream, tokenserve.StreamDecoder),
        ],
        "failures": [
            failure(lambda: tokenizer.decode([99_999_999])),
            failure(lambda: tokenizer.decode(ids, max_bytes=1)),
            failure(lambda: tokenizer.tokenize(TEXT, sample=tokenserve.Sample(alpha=0.1, dropout=0.1))),
            failure(lambda: tokenserve.load("no-such-model")),
        ],
    }


if __name__ == "__main__":
    print(json.dumps({source: results(source) for source in sys.argv[1:]}))
