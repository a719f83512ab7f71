"""A program that follows the release's manual. It prints what it gets from each vocabulary in its arguments."""

import json
import sys

import tokenserve

TEXT = "Größe 🧪 isn't  12345 東京 ﬁnd <|mine|> </s>\r\n\nThe tokenizers count, split and merge. Привет!"


def results(source):
    model = tokenserve.load(source)
    ids = model.encode(TEXT, add_special_tokens=True, parse_special_tokens=True)
    pair = model.tokenize(TEXT, text_pair="A pair.", add_special_tokens=True, offsets="char", max_tokens=20)
    stream = model.stream_decoder()
    return {
        "properties": [model.algorithm, model.vocab_size, model.max_model_len],
        "ids": [ids.typecode, ids.tolist(), model.encode(TEXT).tolist()],
        "count": model.count(TEXT),
        "decoded": [model.decode(ids), model.decode(ids, skip_special_tokens=True)],
        "streamed": [*map(stream.feed, ids), stream.finish()],
        "first_pieces": model.pieces(range(min(model.vocab_size, 400))),
        "pair": [pair.ids.tolist(), pair.type_ids.tolist(), pair.offsets],
        "truncation": model.truncate(TEXT, 12).text,
        # The changelog says that chunks are now cut at other places.
        "chunks": "".join(chunk.text for chunk in model.chunks(TEXT, 16) if chunk.count <= 16),
    }


if __name__ == "__main__":
    print(json.dumps({source: results(source) for source in sys.argv[1:]}))
