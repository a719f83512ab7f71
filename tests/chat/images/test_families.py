"""Each family's span, from a model's own files. The lengths were measured on vLLM 0.35."""

import pickle
from array import array
from functools import partial

import pytest
import tokenserve
from tokenserve.base.budget import Budget
from tokenserve.chat.images.families import family_for
from tokenserve.chat.images.image import Image
from tokenserve.chat.images.spans import MarkedByText
from tokenserve.errors import InvalidField, UnsupportedContent

from tests.chat import folders
from tests.chat.examples.requests import tool
from tests.chat.images.vision_folders import MODELS, tokenizer, vision_folder

SIZES = [(1, 1), (42, 70), (640, 480), (1280, 720), (720, 1280), (1920, 1080), (4032, 3024), (3000, 20)]
LENGTHS = {
    "qwen2.5-vl": [4, 4, 391, 1196, 1196, 2691, 15552, 107],
    "qwen3-vl": [64, 77, 300, 880, 880, 2040, 11844, 94],
    "glm4v": [9, 12, 391, 1196, 1196, 2691, 6030, 150],
    "gemma3": [260] * 8,
    "gemma4": [258, 254, 268, 266, 266, 266, 268, 206],
    "mistral3": [2, 9, 432, 1222, 1242, 1736, 2352, 56],
    "pixtral": [2, 20, 1230, 2340, 2368, 2340, 3120, 65],
    "llama4": [147, 147, 727, 1887, 1887, 2322, 1887, 1452],
    "internvl": [258, 1794, 3330, 2306, 2306, 2306, 3330, 3330],
    "original-internvl": [258, 1794, 3330, 2306, 2306, 2306, 3330, 3330],
    "smolvlm": [1127, 863, 862, 862, 863, 862, 862, 332],
    "llava": [576] * 8,
}
IMAGE, CONFIG, PROCESSOR = "preprocessor_config.json", "config.json", "processor_config.json"


def image(width=1280, height=720):
    return Image(b"", width, height, False, None, "messages[0].content[0]")


def family_of(model):
    encode = partial(model.encode, add_special_tokens=False, parse_special_tokens=True)
    info = model.loaded.info
    return family_for(
        info.files, info.spec.mm_processor_kwargs, encode, partial(model.decode, skip_special_tokens=False)
    )


def span_length(family, picture):
    marker = family.encode(family.marker_text) if isinstance(family, MarkedByText) else [family.marker]
    ids, _ = family.expand(array("I", marker), [picture], Budget())
    return len(ids)


def lengths(folder):
    family = family_of(tokenserve.load(folder))
    return [span_length(family, image(*size)) for size in SIZES]


def expanded(folder, text, images, reference):
    ids, spans = family_of(tokenserve.load(folder)).expand(array("I", reference.encode(text).ids), images, Budget())
    return ids.tolist(), spans


@pytest.mark.parametrize("name", MODELS)
def test_spans_are_as_long_as_vllms(tmp_path, name):
    assert lengths(vision_folder(tmp_path, name)) == LENGTHS[name]


def test_mistrals_own_format_takes_images_if_its_params_say_so(tmp_path):
    folders.mistral(tmp_path, "sentencepiece", "v7m1")
    with pytest.raises(UnsupportedContent, match="vision_encoder"):
        lengths(tmp_path)
    (tmp_path / "params.json").write_text('{"vision_encoder": {"patch_size": 16}}')
    assert lengths(tmp_path) == LENGTHS["pixtral"]


def test_a_llava_with_pixtrals_encoder_has_pixtrals_rule(tmp_path):
    config = {
        "architectures": ["LlavaForConditionalGeneration"],
        "vision_config": {"model_type": "pixtral", "patch_size": 28},
    }
    assert lengths(vision_folder(tmp_path, "mistral3", {CONFIG: config})) == LENGTHS["mistral3"]


@pytest.mark.parametrize(
    ("name", "kwargs", "length"),
    [
        ("qwen2.5-vl", {"max_pixels": 401408, "fps": 1}, 480),
        ("qwen2.5-vl", {"images_kwargs": {"max_pixels": 401408}}, 480),
        ("qwen2.5-vl", {"size": {"shortest_edge": 3136, "longest_edge": 401408}}, 480),
        ("qwen2.5-vl", {"size": {"shortest_edge": 3136, "longest_edge": 200704}, "max_pixels": 401408}, 480),
        ("internvl", {"max_patches": 4}, 770),
        ("internvl", {"crop_to_patches": False}, 258),
    ],
)
def test_the_operators_kwargs_go_over_the_files(tmp_path, name, kwargs, length):
    model = tokenserve.load(vision_folder(tmp_path, name), mm_processor_kwargs=kwargs)
    assert span_length(family_of(pickle.loads(pickle.dumps(model))), image()) == length


def test_the_first_markers_are_replaced_and_the_rest_stay(tmp_path):
    folder, marker = vision_folder(tmp_path, "qwen2.5-vl"), "<|image_pad|>"
    ids, spans = expanded(folder, f"a{marker}b{marker}", [image(1, 1)], tokenizer())
    assert (ids, spans) == (tokenizer().encode(f"a{marker * 4}b{marker}").ids, [(1, 4, None)])
    with pytest.raises(InvalidField, match="2 images"):
        expanded(folder, marker, [image(), image()], tokenizer())
    with pytest.raises(InvalidField, match=r"201x1.*200 times"):
        expanded(folder, marker, [image(201, 1)], tokenizer())


def test_gemma_3s_newlines_merge_with_their_neighbours(tmp_path):
    whole = "\n\n<start_of_image>" + "<image_soft_token>" * 256 + "<end_of_image>\n\n"
    text = "a\n<start_of_image>b<start_of_image>\n\nc"
    ids, spans = expanded(vision_folder(tmp_path, "gemma3"), text, [image(), image()], tokenizer())
    assert ids == tokenizer().encode(text.replace("<start_of_image>", whole)).ids
    assert [span[:2] for span in spans] == [(1, 260), (262, 260)]
    assert spans[0].is_embed == [False] * 2 + [True] * 256 + [False] * 2


@pytest.mark.parametrize("text", ["a <image> b <image> c <image>", "a <image>\n<image>\nb <image>\n"])
def test_a_marker_that_is_ordinary_text_is_found_although_it_merges(tmp_path, text):
    reference, whole = tokenizer(False), "<img>" + "<IMG_CONTEXT>" * 256 + "</img>"
    ids, spans = expanded(vision_folder(tmp_path, "original-internvl"), text, [image(1, 1)] * 2, reference)
    assert ids == reference.encode(text.replace("<image>", whole, 2)).ids
    assert [ids[offset : offset + length] for offset, length, _ in spans] == [reference.encode(whole).ids] * 2


@pytest.mark.parametrize(
    ("name", "changes", "kwargs", "named"),
    [
        ("llava", {CONFIG: {"architectures": ["LlavaNextForConditionalGeneration"]}}, {}, "LlavaNextFor"),
        ("llava", {CONFIG: {"vision_config": {"model_type": "dinov2"}}}, {}, "dinov2"),
        ("gemma3", {IMAGE: {"do_pan_and_scan": True}}, {}, "do_pan_and_scan in preprocessor_config.json"),
        ("gemma3", {}, {"do_pan_and_scan": True}, "do_pan_and_scan in mm_processor_kwargs"),
        ("gemma4", {}, {"max_soft_tokens": 100}, "max_soft_tokens"),
        ("qwen2.5-vl", {IMAGE: {"do_resize": False}}, {}, "do_resize"),
        ("qwen2.5-vl", {IMAGE: {"patch_size": 0}}, {}, "patch_size"),
        ("qwen2.5-vl", {IMAGE: {"max_pixels": "many"}}, {}, "max_pixels"),
        ("qwen2.5-vl", {PROCESSOR: {"image_processor": [1]}}, {}, "missing from processor_config.json"),
        ("qwen2.5-vl", {}, {"max_pixel": 1}, "max_pixel in mm_processor_kwargs"),
        ("qwen2.5-vl", {}, {"min_pixels": 10**12, "max_pixels": 10**12}, "over 262,144"),
        ("glm4v", {IMAGE: {"image_processor_type": "GlmgaImageProcessor"}}, {}, "GlmgaImageProcessor"),
        ("llama4", {IMAGE: {"max_patches": 10**9}}, {}, "max_patches"),
        ("internvl", {PROCESSOR: {"image_seq_length": 60_000}}, {}, "over 262,144"),
        ("smolvlm", {IMAGE: {"max_image_size": {"longest_edge": 1}}}, {}, "longest_edge in max_image_size"),
    ],
)
def test_what_is_unknown_or_absurd_refuses_only_images(tmp_path, name, changes, kwargs, named):
    model = tokenserve.load(vision_folder(tmp_path, name, changes), mm_processor_kwargs=kwargs)
    assert model.render_chat([{"role": "user", "content": "Hi"}]) == "Hi"
    with pytest.raises(UnsupportedContent, match=named):
        span_length(family_of(model), image())


@pytest.mark.parametrize("content", ["{", '{"max_pixels": 401408}'])
def test_a_change_to_the_processor_changes_nothing_for_text(tmp_path, content):
    before = tokenserve.load(vision_folder(tmp_path, "qwen2.5-vl"))
    pickled = pickle.dumps(before)
    (tmp_path / IMAGE).write_text(content)
    after, restored = tokenserve.load(tmp_path), pickle.loads(pickled)
    assert before.fingerprint == after.fingerprint == restored.fingerprint
    assert before.loaded.chat.cache_key() != after.loaded.chat.cache_key()
    with pytest.raises(UnsupportedContent, match=IMAGE if content == "{" else "have changed"):
        family_of(restored)


def test_vllms_model_is_the_source_as_it_was_given(tmp_path, monkeypatch):
    vision_folder(tmp_path / "seer", "qwen2.5-vl")
    monkeypatch.chdir(tmp_path)
    (config := tmp_path / "config.toml").write_text('[[vocabulary]]\nname = "m"\nsource = "./seer"')
    models = [tokenserve.load("./seer"), tokenserve.load("m", config=config), tokenserve.load("seer", vllm_model="a/b")]
    assert [pickle.loads(pickle.dumps(model)).loaded.info.vllm_model for model in models] == ["./seer", "./seer", "a/b"]


def test_the_processors_older_template_file_wins_as_in_transformers(tmp_path):
    (vision_folder(tmp_path, "qwen2.5-vl") / "chat_template.json").write_text('{"chat_template": "of the processor"}')
    model, chat = tokenserve.load(tmp_path), [{"role": "user", "content": "Hi"}]
    assert (model.render_chat(chat), model.render_chat(chat, [tool()])) == ("of the processor", "Hi")


@pytest.mark.parametrize("has_older_file", [False, True])
def test_a_template_in_the_processors_config_wins_as_in_transformers(tmp_path, has_older_file):
    before = tokenserve.load(vision_folder(tmp_path, "qwen2.5-vl"))
    if has_older_file:
        (tmp_path / "chat_template.json").write_text('{"chat_template": "of the older file"}')
    (tmp_path / PROCESSOR).write_text('{"chat_template": "of the config"}')
    model, chat = tokenserve.load(tmp_path), [{"role": "user", "content": "Hi"}]
    assert (model.render_chat(chat), model.render_chat(chat, [tool()])) == ("of the config", "Hi")
    assert model.fingerprint == before.fingerprint
    (tmp_path / PROCESSOR).write_text("{")
    assert tokenserve.load(tmp_path).render_chat(chat) == ("of the older file" if has_older_file else "Hi")
