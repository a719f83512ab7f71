"""Pickles the models in its arguments, if there are any, and prints what the models in the pickle give."""

import json
import pickle
import sys
from pathlib import Path

import tokenserve

if __name__ == "__main__":
    path, sources = Path(sys.argv[1]), sys.argv[2:]
    if sources:
        path.write_bytes(pickle.dumps([tokenserve.load(source) for source in sources]))
    models = pickle.loads(path.read_bytes())
    print(json.dumps([[model.max_model_len, model.encode("Größe isn't 12345").tolist()] for model in models]))
