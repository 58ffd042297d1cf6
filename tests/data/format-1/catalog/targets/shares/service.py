"""A service with one defect. Put yours in its place."""

import sys
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        url = urlsplit(self.path)
        people = parse_qs(url.query).get("people", ["1"])[0]
        if url.path != "/share":
            self.answer(404, "null")
        elif not people.isdecimal():
            self.answer(400, "null")
        else:
            try:
                self.answer(200, str(100 // int(people)))
            except ArithmeticError:
                # The request, as Flask logs it, tells wafp whose traceback this is.
                print(f"Exception on {url.path} [GET]", file=sys.stderr)
                traceback.print_exc()
                self.answer(500, "null")

    def answer(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
