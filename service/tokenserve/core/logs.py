"""Logs, on standard error."""

import logging

from tokenserve.core.settings import Settings


def configure_logging(settings: Settings) -> None:
    logging.basicConfig(format="%(levelname)s %(message)s", level=logging.WARNING, force=True)
    logging.getLogger("tokenserve").setLevel(settings.log_level.upper())
