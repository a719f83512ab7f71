"""Exact, fast tokenization for BPE, WordPiece and Unigram vocabularies.

`load` gives a model, `estimate` counts and prices a request, `bill` prices logs, and `train` learns a vocabulary.
`accelerate` speeds up tiktoken and transformers. What each needs is imported when it is first called, which spares
`tokenserve --help` a tenth of a second.
"""

import os
from collections.abc import Iterable, Mapping
from datetime import date, datetime
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

# Only a clone keeps the package in a folder of this name. The check comes before any compiled module is imported.
if os.path.realpath(__file__).endswith("/service/tokenserve/__init__.py"):
    import_module("tokenserve.base.build_check").check_compiled_modules()

from tokenserve.base.arguments import as_json_value, as_text
from tokenserve.base.moved_names import add_old_modules
from tokenserve.errors import BillWarning, EstimateWarning, InvalidField, TokenserveError
from tokenserve.version import VERSION as __version__

if TYPE_CHECKING:
    from tokenserve.accelerating.libraries import Acceleration
    from tokenserve.billing.estimates import Estimate
    from tokenserve.billing.logs.bills import Bill
    from tokenserve.engine.batches.batch import Batch
    from tokenserve.engine.chunking.chunk import Chunk
    from tokenserve.engine.post_processor import Encoding
    from tokenserve.engine.sampling import Sample
    from tokenserve.engine.streaming import StreamDecoder
    from tokenserve.engine.tokenizer import Tokenizer
    from tokenserve.engine.truncating import Truncation
    from tokenserve.model.fitting import ChatTruncation
    from tokenserve.model.model import Model
    from tokenserve.training.trainer import Trained

__all__ = [
    "Acceleration",
    "Batch",
    "Bill",
    "BillWarning",
    "ChatTruncation",
    "Chunk",
    "Encoding",
    "Estimate",
    "EstimateWarning",
    "Model",
    "Sample",
    "StreamDecoder",
    "Tokenizer",
    "TokenserveError",
    "Truncation",
    "__version__",
    "accelerate",
    "acceleration",
    "bill",
    "estimate",
    "load",
    "train",
]
_MODULES = {
    "Acceleration": "accelerating.libraries",
    "Batch": "engine.batches.batch",
    "Bill": "billing.logs.bills",
    "ChatTruncation": "model.fitting",
    "Chunk": "engine.chunking.chunk",
    "Encoding": "engine.post_processor",
    "Estimate": "billing.estimates",
    "Model": "model.model",
    "Sample": "engine.sampling",
    "StreamDecoder": "engine.streaming",
    "Tokenizer": "engine.tokenizer",
    "Truncation": "engine.truncating",
}
_Tokenizer = TypeVar("_Tokenizer")
_THE_PROCESS = object()  # A tokenizer that is None by mistake must not accelerate everything.


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def _restore(recipe: bytes) -> "Model":
    """Pickled models name this function, so it stays here however the code behind it moves."""
    from tokenserve.billing.library_model import LibraryModel
    from tokenserve.model.pickling import restore

    return restore(recipe, LibraryModel)


add_old_modules()


def __dir__() -> list[str]:
    return __all__


def load(
    source: str | os.PathLike[str],
    *,
    offline: bool = False,
    encoding: str | None = None,
    pattern: str | None = None,
    special_tokens: Mapping[str, int] | None = None,
    lowercase: bool | None = None,
    follow: str | None = None,
    chat_template: str | os.PathLike[str] | None = None,
    chat_template_kwargs: Mapping[str, Any] | None = None,
    vllm_model: str | None = None,
    mm_processor_kwargs: Mapping[str, Any] | None = None,
    reasoning_effort_map: Mapping[str, str] | None = None,
    exclude_tools_when_tool_choice_none: bool | None = None,
    chat_template_content_format: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> "Model":
    """Loads a catalog or model name, a file, a model folder, hf:ORG/REPO[/PATH][@REVISION] or ollama:NAME[:TAG].

    A rank file that is not a published one needs `pattern` and `special_tokens`, or the name of an `encoding` that
    has them. `lowercase` is for a vocab.txt. `chat_template` is a Jinja file to use in place of the model's own,
    and `chat_template_kwargs` are variables that every chat gives the template, such as `eos_token`.
    `mm_processor_kwargs`, `reasoning_effort_map`, `exclude_tools_when_tool_choice_none` and
    `chat_template_content_format` do what vLLM's flags of those names do. `vllm_model` is the model as it was given to
    vLLM, which goes into the hashes of images.
    `follow="transformers"` reads a folder as AutoTokenizer does by default: without its own code, which is otherwise
    refused unless it is known, and without sentence-transformers' settings.
    With `config`, the path of a server's config file, `source` may also be a name from there, and the model has the
    template and the limit that the server would give it.

    >>> load("gpt2").encode("hello world").tolist()
    [31373, 995]
    """
    from dataclasses import replace

    from tokenserve.billing.library_model import LibraryModel
    from tokenserve.catalog.vocabularies import VocabularySpec
    from tokenserve.model.loading import load_vocabulary

    if not isinstance(chat_template_kwargs, Mapping | None):
        raise TypeError("chat_template_kwargs should be a mapping of names to values")
    given: dict[str, object]
    given = {"encoding": encoding, "pattern": pattern, "special_tokens": special_tokens, "lowercase": lowercase}
    given |= {"chat_template_kwargs": chat_template_kwargs, "follow": follow}
    given |= {
        "vllm_model": vllm_model,
        "mm_processor_kwargs": mm_processor_kwargs,
        "reasoning_effort_map": reasoning_effort_map,
        "exclude_tools_when_tool_choice_none": exclude_tools_when_tool_choice_none,
        "chat_template_content_format": chat_template_content_format,
    }
    options = {name: as_json_value(value, name) for name, value in given.items() if value is not None}
    if chat_template is not None:
        options["chat_template"] = Path(chat_template).expanduser()
    # A path is never taken for a name in the catalog.
    source = as_text(source) if isinstance(source, str) else str(Path(source).expanduser().absolute())
    spec, prices = VocabularySpec(source, **options), {}
    if config is not None:
        from tokenserve.billing.lazy_resolver import LazyResolver

        models = LazyResolver(Path(config), offline)
        offline = models.config.offline
        prices = {name: price.model_dump(mode="json") for name, price in models.config.prices.items()}
        if model := models.configured(source):
            info = model.loaded.info
            loaded = load_vocabulary(replace(info.spec, **options), info.offline) if options else model.loaded
            return LibraryModel(loaded, model.name, prices)
    loaded = load_vocabulary(spec, bool(offline))
    return LibraryModel(loaded, loaded.name_asked_for(spec), prices)


@overload
def accelerate() -> None: ...
@overload
def accelerate(tokenizer: _Tokenizer) -> _Tokenizer: ...
def accelerate(tokenizer: object = _THE_PROCESS) -> object:
    """Runs tiktoken and transformers on tokenserve's engine. They give the same results, only sooner.

    With no argument, it covers every tokenizer in the process, whether it is loaded before or after the call, and it
    imports neither library. With a tiktoken `Encoding` or a transformers tokenizer, it covers that object and returns
    it. Whatever the engine cannot match exactly is left to the original, and `acceleration` says why.
    """
    from tokenserve.accelerating.libraries import accelerate_process, adapter_of

    if tokenizer is _THE_PROCESS:
        accelerate_process()
        return None
    adapter_of(tokenizer).accelerate_one(tokenizer)
    return tokenizer


def acceleration(tokenizer: object) -> "Acceleration":
    """Whether a tiktoken `Encoding` or a transformers tokenizer is accelerated. If not, the result has a `reason`."""
    from tokenserve.accelerating.libraries import Acceleration, adapter_of

    return Acceleration(adapter_of(tokenizer).why_not(tokenizer))


def estimate(
    request: Mapping[str, Any] | str,
    *,
    model: "str | Model | None" = None,
    api: str | None = None,
    output_tokens: int | None = None,
    cached_tokens: int = 0,
    cache_write_tokens: int = 0,
    tier: str | None = None,
    at: date | str | None = None,
    config: str | os.PathLike[str] | None = None,
    offline: bool = False,
) -> "Estimate":
    """Counts and prices a provider's request body, as it would be sent, or a plain text. Money is `Decimal`.

    The options are those of /v1/estimate. `model`, a name or a loaded model, overrides the body's, and `api` overrides
    the API that is told from the body's shape. `output_tokens` is output to price too. `cached_tokens` and
    `cache_write_tokens` are the parts of the input that are read from and written to the provider's cache. `tier` is
    one such as "batch", and `at` is the day whose prices apply. `config` is the path of a server's config file, for
    its prices, names and templates. Without it, a loaded model has the prices that it was loaded with.

    >>> result = estimate({"model": "smollm2", "messages": [{"role": "system", "content": "Hi"}]})
    >>> result.input_tokens, result.accuracy, result.context.fits, result.cost.total
    (10, 'exact', True, None)
    """
    from tokenserve.base.validation import validated
    from tokenserve.billing import estimates
    from tokenserve.billing.counting.apis.detection import model_of
    from tokenserve.billing.lazy_resolver import shared_resolver
    from tokenserve.billing.library_model import price_list_of
    from tokenserve.billing.models import ModelWithIds
    from tokenserve.model.model import Model

    body = as_text(request) if isinstance(request, str) else as_json_value(request, "request")
    if not isinstance(body, str | dict):
        raise InvalidField("the request should be a provider's request body, as a dict, or a text", param="request")
    if not isinstance(model, str | Model | None):
        raise InvalidField("model should be a name, or what tokenserve.load returns", param="model")
    given = {
        "model": None if isinstance(model, Model) else model,
        "api": api,
        "output_tokens": output_tokens,
        "cached_tokens": cached_tokens,
        "cache_write_tokens": cache_write_tokens,
        "tier": tier,
    }
    fields = {name: as_json_value(value, name) for name, value in given.items()}
    options = validated(estimates.EstimateOptions, fields | {"at": at.date() if isinstance(at, datetime) else at})
    billable = ModelWithIds(model.loaded, model.name) if isinstance(model, Model) else None
    if billable and config is None:
        return estimates.estimate(billable, body, options, price_list_of(model))
    models = shared_resolver(None if config is None else Path(config), bool(offline))
    models.forget_failures()
    named = billable or models.any_model(model_of(body if isinstance(body, dict) else {}, options.model))
    return estimates.estimate(named, body, options, models.resolver.prices)


def bill(
    paths: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    *,
    by: Iterable[str] | str = "model",
    since: date | str | None = None,
    until: date | str | None = None,
    log_format: str | None = None,
    usage_field: str | None = None,
    request_field: str | None = None,
    time_field: str | None = None,
    date_format: str | None = None,
    charset: str | None = None,
    model: str | None = None,
    as_model: str | None = None,
    api: str | None = None,
    output_tokens: int | None = None,
    tier: str | None = None,
    at: date | str | None = None,
    config: str | os.PathLike[str] | None = None,
    offline: bool = False,
) -> "Bill":
    """Adds up what the calls in some logs cost. `paths` are files or folders. Money is `Decimal`.

    The options are those of `tokenserve estimate`. A line that cannot be read or priced raises nothing: it is in the
    bill's `findings`, `has_faults` is true, and a `BillWarning` is given.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "usage.csv").write_text("model,input_tokens,output_tokens\\ngpt-4o,100000,10000")
    ...     result = bill(folder, at="2026-11-02")
    >>> result.rows[0].group, float(result.total.cost)
    ({'model': 'gpt-4o'}, 0.35)
    """
    import warnings

    from tokenserve.billing.lazy_resolver import shared_resolver
    from tokenserve.billing.logs.bills import Biller
    from tokenserve.billing.logs.files import logs_under
    from tokenserve.billing.logs.options import BillOptions

    def warn(message: str) -> None:
        warnings.warn(message, BillWarning, stacklevel=3)

    since, until, at = (day.date() if isinstance(day, datetime) else day for day in (since, until, at))
    options = BillOptions.checked(
        by=list(dict.fromkeys([by] if isinstance(by, str) else by)),
        since=since,
        until=until,
        log_format=log_format,
        usage_field=usage_field,
        request_field=request_field,
        time_field=time_field,
        date_format=date_format,
        charset=charset,
        model=model,
        as_model=as_model,
        api=api,
        output_tokens=output_tokens,
        tier=tier,
        at=at,
    )
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    logs = [log for path in given for log in logs_under(Path(path).expanduser(), warn)]
    models = shared_resolver(None if config is None else Path(config), bool(offline))
    models.forget_failures()
    result = Biller(logs, models, options).whole()
    if fault := next((finding for finding in result.findings if finding.is_fault), None):
        warn(f"the total is not the whole cost; the first of the bill's faults is at {fault.where}: {fault.message}")
    return result


def train(
    files: Iterable[str | os.PathLike[str]] | str | os.PathLike[str] = (),
    *,
    texts: Iterable[str] = (),
    field: str | Iterable[str] | None = None,
    plain: bool = False,
    charset: str | None = None,
    quotes: bool | None = None,
    exclude: str | Iterable[str] = (),
    no_ignore: bool = False,
    chat_template: str | os.PathLike[str] | None = None,
    output: str | os.PathLike[str] | None = None,
    **options: Any,
) -> "Trained":
    """Learns a vocabulary from files and folders, from `texts`, or both.

    The options are those of `tokenserve train`; `algorithm` and `vocab_size` are required, and `chat_template` is the
    path of a Jinja file. The result has the `tokenizer`, a `report`, and `save(folder)`. With `output`, it is saved in
    that folder, and a vocabulary that is already there is not read as part of the corpus.

    >>> train(texts=["low lower lowest"], algorithm="bpe", vocab_size=258).tokenizer.count("low")
    1
    """
    from itertools import chain

    from tokenserve.base.records.data_sets import ReadingOptions
    from tokenserve.training import trainer
    from tokenserve.training.corpus import read_corpus
    from tokenserve.training.folder import check_writable, vocabulary_files
    from tokenserve.training.options import TrainingOptions

    settings = TrainingOptions(**{name: as_json_value(value, name) for name, value in options.items()})
    not_text: list[Path] = []
    if chat_template is not None:
        from tokenserve.chat.formats.jinja.trial_render import with_chat_template

        not_text.append(template_file := Path(chat_template).expanduser())
        settings = with_chat_template(settings, template_file)
    if output is not None:
        check_writable(Path(output))
        not_text += vocabulary_files(Path(output))
    paths = map(Path, [files] if isinstance(files, str | os.PathLike) else files)
    fields, patterns = (
        [each] if isinstance(each, str) else list(map(as_text, each)) for each in (field or (), exclude)
    )
    reading = ReadingOptions(
        fields=fields,
        plain=plain,
        charset=charset,
        quotes=quotes,
        exclude=patterns,
        no_ignore=no_ignore,
        in_python=True,
    )
    from_files = read_corpus(paths, reading, skip=not_text)
    trained = trainer.train(chain(from_files, map(as_text, [texts] if isinstance(texts, str) else texts)), settings)
    if output is not None:
        trained.save(output)
    return trained
