"""Starts a server: checks its settings, loads its models, says what it serves, and runs its workers."""

import logging
import signal
from importlib import import_module

from tokenserve.base.atomic_files import remove_drafts
from tokenserve.base.heap import give_back_freed_memory
from tokenserve.billing.preloading import preload_for_estimates
from tokenserve.serving.app import preload_for_reloads_and_openapi
from tokenserve.serving.grpc.server import check_port
from tokenserve.serving.http.protocol.file_descriptors import raise_limit_on_files
from tokenserve.serving.playground import pages
from tokenserve.serving.process import signals, single_process, supervisor, worker
from tokenserve.serving.process.listeners import Listeners, bound, publish_address
from tokenserve.serving.process.loaded_config import LoadedConfig
from tokenserve.serving.process.misspelt_variables import misspelt_variables
from tokenserve.serving.process.reloading import Reloader
from tokenserve.serving.process.settings_reader import SettingsReader
from tokenserve.serving.process.startup_log import log_startup
from tokenserve.serving.runner import gc_control
from tokenserve.serving.runner.logs import configure_logging
from tokenserve.serving.runner.shared_counters import new_counters
from tokenserve.serving.runner.shared_metrics import keep_metrics_private
from tokenserve.serving.runner.tracing import drop_missing_propagators
from tokenserve.serving.settings import Settings

logger = logging.getLogger("tokenserve")


def serve(settings_reader: SettingsReader, settings: Settings) -> None:
    raise_limit_on_files()
    keep_metrics_private()
    counters = new_counters(settings.workers)
    reloader = Reloader(settings_reader, counters)
    signal.signal(signal.SIGHUP, reloader.ask)
    configure_logging(settings)
    for warning in [*misspelt_variables(settings), *drop_missing_propagators()]:
        logger.warning("%s", warning)
    if settings.grpc_port:
        check_port(settings)
    with bound(settings) as listeners:
        # uvicorn raises the signal again once it has drained, so this is also how a single worker ends.
        signals.exit_on_stop(remove_drafts, listeners.remove_socket_file, logging.shutdown)
        if settings.workers == 1:
            worker.serve(single_process.SingleProcess(_loaded(settings, listeners), reloader), listeners, counters)
            return
        parent = supervisor.Supervisor(_loaded(settings, listeners), listeners, counters)
        gc_control.resume(collect=True)
        give_back_freed_memory()
        parent.run(reloader)


def _loaded(settings: Settings, listeners: Listeners) -> LoadedConfig:
    """It also reads what a worker will need later, so that a fork shares that and opens no file."""
    first = LoadedConfig.first(settings)
    listeners.listen()
    publish_address(listeners.main, settings)
    log_startup(settings, first.resolver, listeners.address(settings))
    preload_for_estimates()
    pages.files()
    if settings.workers > 1:  # A single worker does this on a thread, as it serves.
        preload_for_reloads_and_openapi()
    if any(model.loaded.info.files.images.has_vision for model in first.resolver.models):
        _preload_for_images()
    for module in _modules_for(settings):
        import_module(module)
    return first


def _preload_for_images() -> None:
    from tokenserve.chat.images import headers

    headers.preload()
    for module in ("blake3", "pybase64", "tokenserve.chat.images.hashes"):
        import_module(module)


def _modules_for(settings: Settings) -> list[str]:
    """Those that a worker imports only when it is running."""
    return [
        "uvloop",
        "tokenserve.chat.images.families",  # /v1/models asks whether each model takes images.
        *(["tokenserve.serving.grpc.service"] if settings.grpc_port else []),
        *(["tokenserve.serving.runner.image_downloads"] if settings.allowed_media_domain else []),
        *(["tokenserve.serving.cache.redis_tier"] if settings.redis_url else []),
    ]
