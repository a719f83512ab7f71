"""Run `python write_litellm.py` in this folder, with litellm[proxy] installed."""

import csv
import os
import time
from contextlib import suppress
from pathlib import Path

from gateway_upstream import HELLO, start, write

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"
import litellm
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy.spend_tracking.spend_tracking_utils import get_logging_payload

payloads, rows = [], []


class Logger(CustomLogger):
    def log_success_event(self, kwargs, response_obj, start_time, end_time):
        payload = kwargs["standard_logging_object"]
        payload["error_information"]["traceback"] = ""  # It has paths.
        payloads.append(payload | {"model_map_information": None})  # It is long.
        row = get_logging_payload(kwargs, response_obj, start_time, end_time)
        rows.append(row | {"status": payload["status"]})  # The proxy's hook for failures sets it.

    log_failure_event = log_success_event


url = start()
litellm.telemetry, litellm.callbacks, litellm.cache = False, [Logger()], litellm.Cache()
for model, more in [
    ("gpt-4o", {}),
    ("gpt-4o", {}),
    ("gpt-4o", {"service_tier": "priority", "caching": False, "temperature": 0}),
    ("anthropic/claude-sonnet-4-5", {}),
    ("gpt-4o", {"messages": [{"role": "user", "content": "Fail"}]}),
]:
    with suppress(litellm.BadRequestError):
        litellm.completion(model, **{"messages": HELLO, "api_base": url, "api_key": "none"} | more)
    time.sleep(1)
write("litellm.jsonl", payloads)
write("litellm-spend.jsonl", rows)
with Path("../samples/litellm-spend.csv").open("w") as file:
    table = csv.DictWriter(file, rows[0], lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
