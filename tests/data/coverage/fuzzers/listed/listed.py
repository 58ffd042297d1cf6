"""Sends the same requests every time. With `deadly`, it kills the service halfway."""

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import urlopen

BASE_URL = os.environ["WAFP_BASE_URL"]


def get(path):
    urlopen(BASE_URL + path, timeout=60).read()


def wait_until_up():
    for _ in range(1200):
        with suppress(OSError):
            return get("/")
        time.sleep(0.1)


wait_until_up()
if "idle" not in sys.argv:
    # Often enough for a probe to be taken out, and for the code to be compiled.
    for _ in range(30):
        get("/price?0")
    get("/price?3")
    if "deadly" in sys.argv:
        time.sleep(4)
        with suppress(OSError):
            get("/die")
        # Another worker may answer for a moment more, until its container is gone.
        time.sleep(2)
        wait_until_up()
    get("/price?7")
    get("/late?1")
if "WAFP_OUTPUT" in os.environ:
    Path(os.environ["WAFP_OUTPUT"], "metrics.json").write_text(json.dumps({"sent": 33}))
