"""A model of Ollama's is found, repaired and limited as Ollama does it."""

import base64
import hashlib
import json
import pickle

import pytest
import tiktoken
import tokenserve
from tokenserve.errors import InvalidField, NoChatTemplate, VocabularyError

from tests import gguf_files
from tests.catalog.local_hub import local_hub
from tests.chat.examples.requests import HI
from tests.formats import gguf_cases
from tests.references import data_path, hub_file
from tests.servers import run, serving

LIBRARY, NEW_LIBRARY = "manifests/registry.ollama.ai/library", "manifests-v2/ollama.com/library"
MANIFEST_LIST = "application/vnd.ollama.manifest.list.v2+json"
PIECES = {
    "model": "llama",
    "tokens": ["<unk>", "<s>", "</s>", "a", "b", "c", "ab", "bc", "<unused0>", "<image>"],
    "scores": [-float(id) for id in range(10)],
    "token_type": [2, 3, 3, 1, 1, 1, 1, 1, 5, 4],
    "merges": ["b c", "a b"],
    "add_space_prefix": False,
    "bos_token_id": 1,
    "tokenizer.chat_template": "{{ messages[0].content }}",
}
BY_SCORES, BY_MERGES = [6, 5], [3, 7]  # The ids of "abc".


class Store:
    def __init__(self, root):
        self.root = root
        (root / "blobs").mkdir()

    def blob(self, data):
        (path := self.root / "blobs" / f"sha256-{hashlib.sha256(data).hexdigest()}").write_bytes(data)
        return path

    def digest(self, data):
        return self.blob(data if isinstance(data, bytes) else json.dumps(data).encode()).name.replace("-", ":")

    def gguf(self, fields, **options):
        return gguf_files.write(self.root / "model.gguf", fields, **options)

    def manifest(self, **layers):
        layers = {"model": gguf_files.write(self.root / "usual.gguf", PIECES).read_bytes()} | layers
        kinds = {f"application/vnd.ollama.image.{kind}": data for kind, data in layers.items() if data}
        return {"layers": [{"mediaType": kind, "digest": self.digest(data)} for kind, data in kinds.items()]}

    def name(self, place, manifest):
        """A name in manifests-v2 is a link to a blob."""
        (path := self.root / place).parent.mkdir(parents=True, exist_ok=True)
        if place.startswith("manifests-v2"):
            path.symlink_to(f"../../../../blobs/{self.blob(json.dumps(manifest).encode()).name}")
        else:
            path.write_text(json.dumps(manifest))

    def loaded(self, gguf):
        self.name(f"{LIBRARY}/tiny/latest", self.manifest(model=gguf.read_bytes()))
        return tokenserve.load("ollama:tiny")


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("OLLAMA_MODELS", str(tmp_path))
    return Store(tmp_path)


@pytest.mark.parametrize(
    ("place", "name"),
    [
        (f"{LIBRARY}/tiny/latest", "tiny"),
        (f"{LIBRARY}/tiny/latest", "ollama.com/library/tiny"),
        ("manifests/registry.ollama.ai/ann/tiny/1b", "ann/tiny:1b"),
        ("manifests/hf.co/Ann/Tiny/Q4_K_M", "hf.co/ann/tiny:q4_k_m"),
        ("manifests/ollama.com/library/tiny/latest", "tiny"),
        (f"{NEW_LIBRARY}/tiny/latest", "tiny:latest"),
        (f"{NEW_LIBRARY}/tiny/latest", "registry.ollama.ai/library/tiny"),
        ("manifests-v2/host%3A5000/ann/tiny/latest", "host:5000/ann/tiny"),
    ],
)
def test_a_name_leads_to_its_model(store, place, name):
    store.name(place, store.manifest(template=b"{{ .Prompt }}", params={"num_ctx": 2048}))
    model = pickle.loads(pickle.dumps(tokenserve.load(f"ollama:{name}")))
    assert (model.name, model.encode("abc").tolist(), model.max_model_len) == (name, BY_SCORES, 2048)


def test_the_new_folder_wins_unless_its_link_is_broken(store):
    store.name(f"{LIBRARY}/tiny/latest", store.manifest(params={"num_ctx": 1}))
    store.name(f"{NEW_LIBRARY}/tiny/latest", store.manifest(params={"num_ctx": 2}))
    assert tokenserve.load("ollama:tiny").max_model_len == 2
    (store.root / NEW_LIBRARY / "tiny" / "latest").resolve().unlink()
    assert tokenserve.load("ollama:tiny").max_model_len == 1


def test_a_list_gives_the_variant_that_ollama_runs(store):
    absent = {"runner": "mlx", "digest": f"sha256:{'0' * 64}"}
    old = {"runner": "ggml", **store.manifest(params={"num_ctx": 1})}
    new = {"runner": "llamacpp", "digest": store.digest(store.manifest(params={"num_ctx": 2}))}
    lists = {"both": [absent, old, new], "old": [absent | {"runner": "llamacpp"}, old], "none": [absent]}
    for tag, entries in lists.items():
        store.name(f"{NEW_LIBRARY}/tiny/{tag}", {"mediaType": MANIFEST_LIST, "manifests": entries})
    assert [tokenserve.load(f"ollama:tiny:{tag}").max_model_len for tag in ("both", "old")] == [2, 1]
    with pytest.raises(VocabularyError, match=r"has been pulled.*ollama pull tiny:none"):
        tokenserve.load("ollama:tiny:none")


@pytest.mark.parametrize(
    ("name", "reason"), [("tiny:7b", "ollama pull tiny:7b"), ("../tiny", "not the name"), ("tensors", "no GGUF")]
)
def test_what_cannot_be_loaded_is_named(store, name, reason):
    store.name(f"{LIBRARY}/tensors/latest", store.manifest(model=None, tensor=b"x"))
    with pytest.raises(VocabularyError, match=reason):
        tokenserve.load(f"ollama:{name}")


def test_num_ctx_cannot_pass_the_trained_length(store):
    store.name(f"{LIBRARY}/tiny/latest", store.manifest(params={"num_ctx": 8192}))
    assert tokenserve.load("ollama:tiny").max_model_len == 4096


def test_neither_the_files_limit_nor_its_template_is_used(store):
    for model in (store.loaded(gguf := store.gguf(PIECES)), tokenserve.load(store.blob(gguf.read_bytes()))):
        assert model.max_model_len is None
        assert tokenserve.estimate("abc", model=model).context.fits is None
        with pytest.raises(InvalidField, match="limit is not known"):
            model.truncate_chat([HI])
        with pytest.raises(NoChatTemplate, match="Ollama"):
            model.count_chat([HI])


def test_no_route_borrows_a_limit_or_a_chat_format_from_a_models_name(store):
    store.loaded(store.gguf(PIECES))
    names = ("gpt2", "gpt-4o", "gpt-oss-20b", "claude-sonnet-4-5")
    options = [part for name in ("gpt2", "o200k_base", *names[2:]) for part in ("-v", f"{name}=ollama:tiny")]
    with serving(*options, env={"OLLAMA_MODELS": str(store.root)}) as server:
        for name in names:
            assert (
                server.ok("/v1/estimate", model=name, input="abc", api="openai-embeddings")["context"]["fits"] is None
            ), name
            assert server.ok("/tokenize", model=name, prompt="abc")["max_model_len"] is None, name
            assert "limit is not known" in server.post("/v1/truncate", model=name, text="abc").text
            for route in ("/v1/count", "/v1/estimate", "/tokenize", "/apply-template"):
                assert "Ollama renders" in server.post(route, model=name, messages=[HI]).text, (name, route)


def assert_splits_as(model, name):
    """As llama.cpp did when the same vocabulary named this pre-tokenizer."""
    assert gguf_cases.answer_of(model, name) == gguf_cases.recorded()["answers"][name]


def naming(pre):
    return gguf_cases.fields_of(pre, gguf_cases.recorded()["texts"])


@pytest.mark.parametrize(
    ("architecture", "written", "tensors", "meant"),
    [
        ("gptoss", "default", {}, "gpt-4o"),
        ("glm4moelite", "default", {}, "glm4"),
        ("glmocr", "llama-bpe", {}, "chatglm-bpe"),
        ("lfm2", "default", {"output_norm.weight": 1}, "lfm2"),
        ("mistral3", "default", {"v.patch_conv.weight": 1}, "tekken"),
    ],
)
def test_a_file_that_only_ollama_loads_is_repaired_wherever_it_is(store, architecture, written, tensors, meant):
    gguf = store.gguf(naming(written), architecture=architecture, tensors=tensors)
    assert_splits_as(stored := store.loaded(gguf), meant)
    assert (tokenserve.load(gguf).fingerprint, tokenserve.load(gguf).max_model_len) == (stored.fingerprint, None)


@pytest.mark.parametrize(
    ("architecture", "written", "tensors"),
    [
        ("gpt-oss", "default", {}),
        ("lfm2", "default", {"token_embd_norm.weight": 1}),
        ("mistral3", "default", {}),
        ("mistral3", "llama-bpe", {"v.patch_conv.weight": 1}),
        ("llama", "default", {}),
    ],
)
def test_other_files_are_not_repaired_even_in_the_store(store, architecture, written, tensors):
    assert_splits_as(store.loaded(store.gguf(naming(written), architecture=architecture, tensors=tensors)), written)


def test_a_file_that_llama_cpp_loads_too_is_repaired_only_in_the_store(store):
    gguf = store.gguf(PIECES, architecture="gemma4")
    elsewhere, by_name = tokenserve.load(gguf), store.loaded(gguf)
    by_path = tokenserve.load(store.blob(gguf.read_bytes()))
    assert [each.encode("abc").tolist() for each in (by_name, by_path, elsewhere)] == [BY_MERGES, BY_MERGES, BY_SCORES]
    assert by_name.fingerprint == by_path.fingerprint != elsewhere.fingerprint
    assert (elsewhere.max_model_len, elsewhere.render_chat([HI])) == (4096, "<s>Hi")


@pytest.mark.slow
def test_gpt_oss_gives_the_ids_of_openais_own_library(store):
    data_path()
    reference = tiktoken.get_encoding("o200k_base")
    fields = gguf_files.of_ranks(reference._mergeable_ranks, ["<|endoftext|>"], "default")
    model = store.loaded(store.gguf(fields, architecture="gptoss"))
    assert model.encode("foo.bar(x)").tolist() == reference.encode("foo.bar(x)")
    assert model.count("foo.bar(x)") == 4


@pytest.mark.slow
def test_a_header_from_the_hub_keeps_the_tensors_that_mark_it(tmp_path):
    (folder := tmp_path / "ann" / "tiny").mkdir(parents=True)
    gguf_files.write(folder / "tiny.gguf", PIECES, architecture="gemma4", tensors={"v.patch_embd.weight": 1})
    with local_hub(tmp_path) as hub:
        done = run("encode", "-v", "hf:ann/tiny", "--json", input=b"abc", env=hub.env)
    assert json.loads(done.stdout)["ids"] == BY_MERGES


def test_mistral_is_also_known_by_its_keys(store):
    gguf = store.gguf(naming("default") | {"mistral3.rope.scaling_beta": 1}, architecture="mistral3")
    assert_splits_as(tokenserve.load(gguf), "default")
    assert_splits_as(store.loaded(gguf), "tekken")


@pytest.mark.slow
def test_llama_3_without_a_pre_tokenizer(store):
    fields = {key: value for key, value in naming("default").items() if key not in ("pre", "token_type")}
    tokens = [*fields["tokens"], *(f"[PAD{id}]" for id in range(len(fields["tokens"]), 128010))]
    tokens[128006], tokens[128009] = "<|start_header_id|>", "<|eot_id|>"
    gguf = store.gguf(fields | {"tokens": tokens, "eos_token_id": 128001, "add_eos_token": True})
    word = [tokens.index("Ġthe")]  # No merges lead to it, so only Llama 3's rule of whole words finds it.
    assert tokenserve.load(gguf).encode(" the").tolist() != word
    assert store.loaded(gguf).encode(" the", add_special_tokens=True).tolist() == [11, *word, 128009]


def test_gemma_3_loses_the_tokens_that_have_no_embedding(store):
    for tensors, size in (({}, 9), ({"dense.0.weight": 1}, 10)):
        gguf = store.gguf(PIECES, architecture="gemma3", tensors={"token_embd.weight": 9, **tensors})
        assert store.loaded(gguf).vocab_size == size


def test_gemma_3n_is_read_by_its_scores(store):
    tensors = {"token_embd.weight": 10, "per_layer_token_embd.weight": 9}
    model = store.loaded(store.gguf(PIECES | {"model": "gpt2"}, architecture="gemma3n", tensors=tensors))
    assert (model.vocab_size, model.encode("abc").tolist(), model.decode([8])) == (9, BY_SCORES, "<unused0>")


@pytest.mark.slow
def test_arctic_embed_has_its_rules_in_base64(store):
    fields = gguf_files.of_sentencepiece(hub_file("t5-small", "spiece.model"))
    spelled = [*base64.b64encode(fields["precompiled_charsmap"]).decode()]
    model = store.loaded(store.gguf(fields | {"precompiled_charsmap": spelled}, architecture="bert"))
    assert model.encode("ｔｈｅ").tolist() == [fields["tokens"].index("▁the")]
