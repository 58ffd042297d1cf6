"""Keeps Kinto busy with reads, writes and refusals, one at a time, until it is stopped.

No request hashes a password or makes an event, since such work would hide what probes cost.
"""

import itertools
import json
import os
from http.client import HTTPConnection
from pathlib import Path

RECORDS = "/v1/buckets/text/collections/text/records"
REQUESTS = [
    ("GET", "/v1/", None, 200),
    ("GET", "/v1/buckets", None, 200),
    ("GET", f"{RECORDS}?_sort=a&min_a=0", None, 200),
    ("PUT", f"{RECORDS}/other", '{"data": {"a": 2}}', 201),
    ("PATCH", f"{RECORDS}/other", '{"data": {"b": 3}}', 200),
    ("GET", f"{RECORDS}/text", None, 200),
    ("DELETE", f"{RECORDS}/other", None, 200),
    ("GET", f"{RECORDS}/missing", None, 404),
    ("GET", f"{RECORDS}?_limit=many", None, 400),
]

headers = json.loads(Path(os.environ["WAFP_HEADERS_FILE"]).read_text())
headers["Content-Type"] = "application/json"
connection = HTTPConnection(os.environ["WAFP_HOST"], int(os.environ["WAFP_PORT"]))
for method, path, body, status in itertools.cycle(REQUESTS):
    connection.request(method, path, body, headers)
    answer = connection.getresponse()
    answer.read()
    if answer.status != status:
        raise SystemExit(f"{method} {path}: {answer.status}")
