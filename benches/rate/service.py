"""Answers each request after 20 ms, with the status that its path names.

If the path ends in `/event` and there is a DSN, an event follows, through a bounded queue as in an SDK.
"""

import asyncio
import os
from urllib.parse import urlsplit

DSN = urlsplit(os.environ.get("SENTRY_DSN", ""))
events: asyncio.Queue[bytes] = asyncio.Queue(100)


class Service(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        path = data.split(b" ")[1]
        status = b"500" if path.startswith(b"/500") else b"200"
        answer = b"HTTP/1.1 %s Status\r\nContent-Length: 2\r\n\r\n{}" % status
        asyncio.get_running_loop().call_later(0.02, self.transport.write, answer)
        if path.endswith(b"/event") and DSN.port and not events.full():
            events.put_nowait(b'{"message": "it failed"}')


async def send_events() -> None:
    reader, writer = await asyncio.open_connection(DSN.hostname, DSN.port)
    head = f"POST /api/1/store/?sentry_key={DSN.username} HTTP/1.1\r\nHost: sink\r\n"
    while event := await events.get():
        writer.write(f"{head}Content-Length: {len(event)}\r\n\r\n".encode() + event)
        await reader.readuntil(b"}")


async def main() -> None:
    loop = asyncio.get_running_loop()
    server = await loop.create_server(Service, "0.0.0.0", 8000, backlog=256)
    await (send_events() if DSN.port else server.serve_forever())


asyncio.run(main())
