"""Forwards the relay's port on localhost to the relay."""

import asyncio
import os

HOST = os.environ["WAFP_HOST"]
PORT = int(os.environ["WAFP_PORT"])


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while data := await source.read(1 << 16):
            sink.write(data)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.close()


async def serve(from_tool: asyncio.StreamReader, to_tool: asyncio.StreamWriter) -> None:
    try:
        from_relay, to_relay = await asyncio.open_connection(HOST, PORT)
        await asyncio.gather(copy(from_tool, to_relay), copy(from_relay, to_tool))
        to_relay.close()
    finally:
        to_tool.close()


async def main() -> None:
    server = await asyncio.start_server(serve, "127.0.0.1", PORT, backlog=1024)
    await server.serve_forever()


asyncio.run(main())
