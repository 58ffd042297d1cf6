"""Stands in for mitmproxy: it adds the credentials, and answers 502 until the service is up."""

import os
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

Path("/results/{API}/{TOOL}/{RUN}/results.db".format(**os.environ)).touch()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        service = HTTPConnection("127.0.0.1", 8080)
        try:
            service.request(
                "GET", self.path, headers={"Authorization": "Bearer abacus"}
            )
            status = service.getresponse().status
        except OSError:
            status = 502
        service.close()
        self.send_response_only(status)
        self.send_header("Content-Length", "0")
        self.end_headers()


HTTPServer(("0.0.0.0", 9090), Handler).serve_forever()
