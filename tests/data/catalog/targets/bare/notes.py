"""Has no Sentry SDK. Its token is in a file of its container, and a login gives it too."""

import json
import os
import secrets
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

token = secrets.token_hex(8)
Path("/tmp/token").write_text(f"token: {token}\n")
notes = {}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def is_known(self):
        return self.headers["Authorization"] == f"Bearer {token}"

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_json = self.headers.get_all("Content-Type") == ["application/json"]
        if is_json and body == {"user": "ann", "password": "pa$$word"}:
            self.answer(200, {"token": token})
        elif self.is_known():
            number = 1000 + secrets.randbelow(1000)
            notes[f"/notes/{number}"] = os.environ["GREETING"] + body["text"]
            self.answer(201, {"id": number})
        else:
            self.answer(401)

    def do_GET(self):
        if self.path == "/crash":
            os._exit(1)
        elif not self.is_known():
            self.answer(401)
        else:
            self.answer(200 if self.path in notes else 404, notes.get(self.path))


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
