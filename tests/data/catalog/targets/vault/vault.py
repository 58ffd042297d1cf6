"""Has one account, whose token expires on request. If it is `strict`, it checks Host."""

import json
import os
import secrets
import select
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

state = {"account": "none", "token": None}


def send_event(message):
    dsn = urlsplit(os.environ["SENTRY_DSN"])
    url = f"http://{dsn.hostname}:{dsn.port}/api/1/store/?sentry_key={dsn.username}"
    urlopen(url, json.dumps({"message": message}).encode())


def read_cgroup(*names):
    paths = (Path("/sys/fs/cgroup", name) for name in names)
    return next(path for path in paths if path.exists()).read_text().split()[0]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = self.decide(self.path.split("?")[0])
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def decide(self, path):
        host, authorization = self.headers["Host"], self.headers["Authorization"]
        if path == "/":
            return 200, host
        if "strict" in sys.argv and not host.startswith("127.0.0.1:"):
            return 400, "bad host"
        if path == "/register":
            if state["account"] != "none":
                return 409, ""
            state["account"] = "open"
        elif path == "/login":
            if state["account"] != "open":
                return 401, ""
            state["token"] = "t0ken" + secrets.token_hex(8)
            return 200, json.dumps(state)
        elif authorization != f"Bearer {state['token']}" or path == "/admin":
            return 401, ""
        elif path == "/logout":
            state["token"] = None
        elif path == "/close":
            state.update(account="closed", token=None)
        elif path == "/fail":
            # In one write, so that no other thread's line gets into it.
            sys.stderr.write(f"failed for {state['token']}\n")
            send_event(f"failed for {authorization}")
            return 500, authorization
        elif path == "/slow":
            has_left = select.select([self.connection], [], [], 9)[0]
            print("broken off" if has_left else "finished")
        elif path == "/work":
            start, state["ballast"] = time.process_time(), b"x" * (80 << 20)
            while time.process_time() < start + 0.5:
                pass
        elif path == "/limits":
            memory = read_cgroup("memory.max", "memory/memory.limit_in_bytes")
            return 200, memory + " " + read_cgroup("cpu.max", "cpu/cpu.cfs_quota_us")
        return 200, ""


ThreadingHTTPServer(("0.0.0.0", 8000), Handler).serve_forever()
