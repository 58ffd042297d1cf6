"""Gives the fuzzer's user one object of each kind, all with the id `text`."""

import json

from pyramid.paster import get_app
from webob import Request

# As in target.toml.
AUTHORIZATION = "Basic d2FmcDp3YWZwLXBhc3N3b3Jk"
OBJECTS = {
    "/accounts/text": {"password": "text"},
    "/buckets/text": {},
    "/buckets/text/groups/text": {"members": []},
    "/buckets/text/collections/text": {},
    "/buckets/text/collections/text/records/text": {"a": 1},
}

app = get_app("kinto.ini")
for path, data in OBJECTS.items():
    headers = {"Authorization": AUTHORIZATION, "Content-Type": "application/json"}
    request = Request.blank("/v1" + path, method="PUT", headers=headers)
    request.body = json.dumps({"data": data}).encode()
    answer = request.get_response(app)
    if answer.status_code != 201:
        raise SystemExit(f"PUT {path}: {answer.status} {answer.text}")
