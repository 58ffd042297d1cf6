"""Compiles the schema and runs one of RESTler's tasks, in the output folder."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

RESTLER = ["dotnet", "/RESTler/restler/Restler.dll"]
# What RESTler needs after its time is up, to delete what it made and write its summary.
CLOSING_SECONDS = 20

scratch = Path(tempfile.mkdtemp())
started = time.monotonic()
# RESTler gets an interrupt too, and the container has to outlive it.
signal.signal(signal.SIGINT, lambda *_: None)
os.chdir(os.environ["WAFP_OUTPUT"])
subprocess.run(
    [*RESTLER, "compile", "--api_spec", os.environ["WAFP_SCHEMA"]], check=True
)

settings = json.loads(
    Path("Compile/engine_settings.json").read_text(encoding="utf-8-sig")
)
settings["random_seed"] = int(os.environ["WAFP_SEED"])
headers = json.loads(Path(os.environ["WAFP_HEADERS_FILE"]).read_bytes())
if headers:
    # A line about the user, and then the user's headers.
    lines = ["{'user': {}}", *(f"{name}: {value}" for name, value in headers.items())]
    (scratch / "token.txt").write_text("\n".join(lines))
    token = {"location": str(scratch / "token.txt"), "token_refresh_interval": 3600}
    settings["authentication"] = {"token": token}
(scratch / "settings.json").write_text(json.dumps(settings))

options = [
    "--grammar_file",
    "Compile/grammar.py",
    "--dictionary_file",
    "Compile/dict.json",
]
options += ["--settings", str(scratch / "settings.json"), "--no_ssl"]
options += [
    "--target_ip",
    os.environ["WAFP_HOST"],
    "--target_port",
    os.environ["WAFP_PORT"],
]
if sys.argv[1] == "fuzz" and "WAFP_BUDGET_SECONDS" in os.environ:
    # Without this option it stops after an hour.
    left = int(os.environ["WAFP_BUDGET_SECONDS"]) - (time.monotonic() - started)
    options += ["--time_budget", f"{max(left - CLOSING_SECONDS, 1) / 3600:.6f}"]
sys.exit(subprocess.call([*RESTLER, sys.argv[1], *options]))
