"""Kinto, reporting its exceptions to SENTRY_DSN."""

import os
import signal
import sys
import time

import psycopg2
import sentry_sdk
from kinto.__main__ import main

# If Kinto saw the variable, it would start the SDK again, with an event for each warning.
sentry_sdk.init(
    os.environ.pop("SENTRY_DSN", None),
    in_app_include=["kinto"],
    include_local_variables=False,
    transport_queue_size=100_000,
    shutdown_timeout=20,
)
for tag, variable in ("run-id", "WAFP_RUN_ID"), ("fuzzer-id", "WAFP_FUZZER_ID"):
    sentry_sdk.get_global_scope().set_tag(f"wafp.{tag}", os.environ.get(variable))
# An ordinary exit lets the SDK send what it still has.
signal.signal(signal.SIGTERM, lambda *_: sys.exit())

while True:
    try:
        psycopg2.connect(user="postgres").close()
        break
    except psycopg2.OperationalError:
        time.sleep(0.1)
main(["start", "--ini", "/app/kinto.ini"])
