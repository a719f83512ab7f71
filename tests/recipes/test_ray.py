import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy
import pyarrow.parquet
import pytest
import ray
import tokenserve
from ray.cluster_utils import Cluster

from tests.references import TokenizersReference, hub_file, loaded
from tests.servers import wait_for
from tests.texts import PROSE

FILES, COPIES = 16, 20_000
TEXTS = [PROSE, None, "Größe 中文 🦊", ""]


@pytest.fixture(scope="module", autouse=True)
def cluster():
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 500 << 20}
    nodes = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        nodes.add_node(**node)
        ray.init(address=nodes.address, _node_ip_address="127.0.0.1")
        assert [each["NodeManagerAddress"] for each in ray.nodes()] == ["127.0.0.1"] * 2
        yield
    finally:
        ray.shutdown()
        nodes.shutdown()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("data")
    for index in range(FILES):
        pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS * COPIES}), path / f"{index}.parquet")
    return str(path)


@pytest.fixture(scope="module")
def total():
    reference = TokenizersReference(hub_file("gpt2"))
    return FILES * COPIES * sum(len(reference.encode(text, False)[0]) for text in filter(None, TEXTS))


def test_the_total_is_that_of_one_process(recipe, folder, total):
    assert sum(filter(None, loaded("gpt2").count_batch(pyarrow.parquet.read_table(folder)["text"]))) == total
    assert recipe("import ray")["count_tokens"](folder, loaded("gpt2")) == total


def test_a_worker_that_is_killed_midway_changes_nothing(recipe, folder, total):
    import psutil  # Ray brings it.

    def counting_worker():
        for process in psutil.Process().children(recursive=True):
            if "MapBatches(count)" in " ".join(process.as_dict(["cmdline"])["cmdline"] or ()):
                return process
        return None

    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(recipe("import ray")["count_tokens"], folder, loaded("gpt2"))
        wait_for(counting_worker).kill()
        assert not job.done()
        assert job.result(timeout=300) == total


def test_a_worker_without_the_file_says_which(recipe, folder, tmp_path):
    model = tokenserve.load(shutil.copy(hub_file("gpt2"), tmp_path / "mine.json"))
    (tmp_path / "mine.json").unlink()
    with pytest.raises(Exception, match=r"VocabularyUnavailable.*mine\.json"):
        recipe("import ray")["count_tokens"](folder, model)


def test_each_file_is_encoded_in_order(recipe, tmp_path):
    reference, texts = TokenizersReference(hub_file("gpt2")), list(filter(None, TEXTS))
    paths = [str(tmp_path / f"{index}.parquet") for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        pyarrow.parquet.write_table(pyarrow.table({"text": [text] * 3}), path)
    prefixes = recipe("import ray", "training-data.md")["encode_files"](paths, tmp_path / "out", "gpt2")
    found = [numpy.fromfile(f"{prefix}.bin", numpy.uint16).tolist() for prefix in prefixes]
    assert found == [[*reference.encode(text, False)[0], 50256] * 3 for text in texts]
