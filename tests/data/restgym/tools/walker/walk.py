"""Prints what it was given, and then asks for each path until it is stopped."""

import json
import os
import time
from http.client import HTTPConnection
from pathlib import Path

api = os.environ["API"]
schema = json.loads(Path(f"/specifications/{api}-openapi.json").read_text())
facts = {
    "variables": [os.environ[name] for name in ("API", "TOOL", "RUN", "TIME_BUDGET")],
    "paths": list(schema["paths"]),
    "yaml": Path(f"/specifications/{api}.yaml").read_text().splitlines()[0],
    "headers": json.loads(Path(os.environ["WAFP_HEADERS_FILE"]).read_text()),
}
print(json.dumps(facts))

while True:
    for host in (os.environ["HOST"], "localhost"):
        for path in schema["paths"]:
            connection = HTTPConnection(host, int(os.environ["PORT"]))
            try:
                connection.request("GET", path, headers={"X-Odd": host})
                connection.getresponse().read()
            except OSError:
                time.sleep(0.1)
            connection.close()
