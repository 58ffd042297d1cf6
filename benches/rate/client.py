"""Usage: URL CONNECTIONS PERCENT PATH. Prints the requests a second, PERCENT of them to PATH."""

import asyncio
import itertools
import sys
from urllib.parse import urlsplit

SECONDS = 5
url = urlsplit(sys.argv[1])
connections, percent, failing_path = int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
numbers = itertools.count()


class Client(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self.transport = transport
        self.data_received(b"")

    def data_received(self, data: bytes) -> None:
        path = failing_path if next(numbers) * percent % 100 < percent else "/200"
        request = f"GET {path} HTTP/1.1\r\nHost: {url.netloc}\r\n\r\n"
        self.transport.write(request.encode())


async def main() -> None:
    loop = asyncio.get_running_loop()
    for _ in range(connections):
        await loop.create_connection(Client, url.hostname or "", url.port or 80)
    await asyncio.sleep(1)
    first, start = next(numbers), loop.time()
    await asyncio.sleep(SECONDS)
    print((next(numbers) - first - 1) / (loop.time() - start))


asyncio.run(main())
