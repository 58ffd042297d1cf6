"""Stands for a runtime that measures itself. Each path is a line, and there are metrics too."""

import json
import os
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

LINES = {"/": 1, "/price": 2, "/late": 3, "/never": 4}
hit = set()
points = []


def write_files():
    lines = "".join(f"DA:{line},{int(line in hit)}\n" for line in LINES.values())
    paths = ["src/shop.c", "src/generated.c", "lib/other.c"]
    lcov = "".join(f"SF:{path}\n{lines}end_of_record\n" for path in paths)
    if "WAFP_COVERAGE_DIR" in os.environ and not os.environ.get("SILENT"):
        Path(os.environ["WAFP_COVERAGE_DIR"], "shop.info").write_text(lcov)
    points.append([time.time(), len(hit)])
    Path(os.environ["WAFP_METRICS"]).write_text(json.dumps({"paths": points}))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hit.add(LINES.get(self.path.split("?")[0], 1))
        write_files()
        self.send_response(200)
        self.end_headers()


HTTPServer(("", 8000), Handler).serve_forever()
