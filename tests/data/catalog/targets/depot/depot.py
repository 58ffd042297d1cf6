"""Each of its defects needs another kind of setup. Its ids differ on each start."""

import itertools
import json
import logging
import secrets
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

logging.basicConfig(format="%(levelname)s %(name)s: %(message)s")
shelves, items, settings = set(), {}, {"unit": "kg"}
item_ids = itertools.count(1 + secrets.randbelow(50))
boot = secrets.token_hex(8)
draws = itertools.cycle([1, 1, 0, 1, 0, 0, 1])


def route(method, path, body, headers):
    match method, path.split("/")[1:]:
        case "POST", ["shelves"]:
            shelves.add(shelf := str(uuid.uuid4()))
            return 201, {"id": shelf}
        case "GET", ["shelves", shelf] if shelf in shelves:
            return 200, shelf.colour
        case "POST", ["items"]:
            items[item := next(item_ids)] = body["weight"]
            return 201, {"id": item}
        case "POST", ["orders"] if body.get("item_id") in items:
            return 201, 100 / items[body["item_id"]]
        case "PUT", ["settings"]:
            settings.update(body)
            return 200, settings
        case "GET", ["stock", "total"]:
            return 200, {"kg": 1}[settings["unit"]]
        case "GET", ["lottery"]:
            return 200, ["blank"][next(draws)]
        case "GET", ["boot"]:
            return 200, {"boot": boot}
        case "GET", ["replays"] if headers["X-Boot"] == boot:
            return 200, int("replayed")
        case "GET", ["secrets", word] if word[::-1] == boot:
            raise LookupError("no replay can know this word")
    return 404, None


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.loads(
            self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}"
        )
        try:
            is_known = self.headers["Authorization"] == "Bearer depot-key"
            answer = (
                route(self.command, self.path, body, self.headers)
                if is_known
                else (401, None)
            )
        except Exception:
            logging.getLogger("depot").exception("the request failed")
            answer = 500, None
        text = json.dumps(answer[1]).encode()
        self.send_response(answer[0])
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)
        if self.path == "/audits" and body.get("deep"):
            # A panic after the 404, as a Go service prints it.
            print("panic: nil map\n\ngoroutine 7 [running]:\nmain.audit(0x0)")
            print("\t/app/audit.go:12 +0x1d")

    do_POST = do_PUT = do_GET


HTTPServer(("", 8000), Handler).serve_forever()
