"""A worker that is forked while another thread is in a tokenizer's first call, which builds our tables."""

import multiprocessing
import sys
import threading
from functools import partial

import pytest
import tokenserve
from tokenserve.accelerating.transformers import models
from transformers import BertTokenizer

VOCABULARY = {token: id for id, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "forked"])}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_worker_does_not_wait_for_a_thread_that_it_lacks(monkeypatch):
    tokenizer, is_building, has_forked = BertTokenizer(vocab=VOCABULARY), threading.Event(), threading.Event()
    expected, read = tokenizer.encode("forked"), models.read_tokenizer_json

    def read_slowly(fields):
        if not is_building.is_set():
            is_building.set()
            has_forked.wait(30)
        return read(fields)

    def work():
        sys.exit(not (tokenizer.encode("forked") == expected and tokenserve.acceleration(tokenizer)))

    monkeypatch.setattr(models, "read_tokenizer_json", read_slowly)
    builder = threading.Thread(target=partial(tokenserve.accelerate, tokenizer))
    builder.start()
    assert is_building.wait(30)
    worker = multiprocessing.get_context("fork").Process(target=work)
    worker.start()
    has_forked.set()
    builder.join()
    worker.join(10)
    worker.kill()
    assert worker.exitcode == 0
