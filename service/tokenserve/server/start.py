"""Starts a server: checks its settings, loads its models, says what it serves, and runs its workers."""

import logging
import signal
from importlib import import_module

from tokenserve import billing
from tokenserve.atomic import remove_drafts
from tokenserve.cache.entries import engine_version
from tokenserve.heap import give_back_freed_memory
from tokenserve.http.descriptors import raise_limit_on_files
from tokenserve.rpc.server import check_port
from tokenserve.runner import collector
from tokenserve.runner.board import new_board
from tokenserve.runner.logs import configure_logging
from tokenserve.runner.shared_metrics import keep_metrics_private
from tokenserve.runner.tracing import drop_missing_propagators
from tokenserve.server import signals
from tokenserve.server.address_file import publish_address
from tokenserve.server.announcement import announce
from tokenserve.server.configuration import Configuration
from tokenserve.server.generation import Generation
from tokenserve.server.listeners import Listeners, bound
from tokenserve.server.reloading import Reloader
from tokenserve.server.variables import misspelt_variables
from tokenserve.settings import Settings

logger = logging.getLogger("tokenserve")


def serve(configuration: Configuration, settings: Settings) -> None:
    raise_limit_on_files()
    keep_metrics_private()
    board = new_board(settings.workers)
    reloader = Reloader(configuration, board)
    signal.signal(signal.SIGHUP, reloader.ask)
    configure_logging(settings)
    for warning in [*misspelt_variables(settings), *drop_missing_propagators()]:
        logger.warning("%s", warning)
    # These import FastAPI, which has to wait until the missing propagators have been dropped.
    from tokenserve.server import alone, supervisor, worker

    if settings.grpc_port:
        check_port(settings)
    with bound(settings) as listeners:
        # uvicorn raises the signal again once it has drained, so this is also how a lone worker ends.
        signals.exit_on_stop(remove_drafts, listeners.remove_socket_file, logging.shutdown)
        if settings.workers == 1:
            worker.serve(alone.LoneWorker(_loaded(settings, listeners), reloader), listeners, board)
            return
        fleet = supervisor.Supervisor(_loaded(settings, listeners), listeners, board)
        collector.resume(collect=True)
        give_back_freed_memory()
        fleet.run(reloader)


def _loaded(settings: Settings, listeners: Listeners) -> Generation:
    """It also reads all else that a worker will need, so that a fork shares that and opens no file."""
    from tokenserve.http import pages

    # It is a digest of the code on disk, where a later upgrade in place would put another version's.
    engine_version()
    first = Generation.first(settings)
    listeners.listen()
    publish_address(listeners.main, settings)
    announce(settings, first.snapshot, listeners.address(settings))
    billing.warm_up()
    pages.files()
    for module in _modules_for(settings):
        import_module(module)
    return first


def _modules_for(settings: Settings) -> list[str]:
    """Those that a worker imports only when it is running."""
    grpc = ["tokenserve.rpc.handlers", "grpc_health.v1.health", "grpc_reflection.v1alpha.reflection"]
    return [
        "uvloop",
        *(grpc if settings.grpc_port else []),
        *(["tokenserve.cache.shared"] if settings.redis_url else []),
    ]
