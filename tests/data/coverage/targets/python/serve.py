import os
import signal
import sys
from wsgiref.simple_server import make_server

import shop


def app(environ, start_response):
    if environ["PATH_INFO"] == "/die":
        os.kill(os.getppid(), signal.SIGKILL)
        os.kill(os.getpid(), signal.SIGKILL)
    body = shop.answer(environ["PATH_INFO"], environ["QUERY_STRING"])
    start_response("200 OK", [])
    return [body.encode()]


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    make_server("", 8000, app).serve_forever()
