"""Starts a server: checks its settings, loads its models, says what it serves, and runs its workers."""

import logging
import os
import signal
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from tokenserve import billing
from tokenserve.cache.entries import engine_version
from tokenserve.heap import give_back_freed_memory
from tokenserve.rpc.server import check_port
from tokenserve.runner import collector
from tokenserve.runner.board import Board, new_board
from tokenserve.runner.logs import configure_logging
from tokenserve.runner.tracing import drop_missing_propagators
from tokenserve.server.address_file import publish_address
from tokenserve.server.announcement import announce
from tokenserve.server.configuration import Configuration
from tokenserve.server.generation import Generation
from tokenserve.server.listeners import Listeners, bound
from tokenserve.server.reloading import Reloader
from tokenserve.server.variables import misspelt_variables
from tokenserve.settings import Settings

# Containers have this folder, in memory, even when their root file system is read-only.
SHARED_MEMORY = "/dev/shm"

logger = logging.getLogger("tokenserve")


def serve(configuration: Configuration, settings: Settings) -> None:
    board = new_board()
    reloader = Reloader(configuration, board)
    signal.signal(signal.SIGHUP, reloader.ask)
    # uvicorn raises the signal again once it has drained. This makes that a clean exit.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    configure_logging(settings)
    for warning in [*misspelt_variables(settings), *drop_missing_propagators()]:
        logger.warning("%s", warning)
    if settings.grpc_port:
        check_port(settings)
    with bound(settings) as listeners:
        (_serve_alone if settings.workers == 1 else _supervise)(settings, listeners, board, reloader)


def _serve_alone(settings: Settings, listeners: Listeners, board: Board, reloader: Reloader) -> None:
    from tokenserve.server import alone, worker

    worker.serve(alone.LoneWorker(_loaded(settings, listeners), reloader), listeners, board)


def _supervise(settings: Settings, listeners: Listeners, board: Board, reloader: Reloader) -> None:
    place = SHARED_MEMORY if os.access(SHARED_MEMORY, os.W_OK) else None
    with tempfile.TemporaryDirectory(prefix="tokenserve-metrics-", dir=place) as folder:
        # prometheus_client reads this when it is imported, which is why the import below waits.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from tokenserve.server.supervisor import Supervisor

        supervisor = Supervisor(_loaded(settings, listeners), listeners, board, Path(folder))
        collector.resume(collect=True)
        give_back_freed_memory()
        supervisor.run(reloader)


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
