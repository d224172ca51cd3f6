"""Reading an HTTP response. No more than the limit is ever held, however far the body would inflate."""

import aiohttp

from become_human.core.errors import Declined


async def body_of(response: aiohttp.ClientResponse, limit: int) -> bytes:
    check_size(response.content_length or 0, limit)
    body = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        body += chunk
        check_size(len(body), limit)
    return bytes(body)


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Declined(f"It is too large: the limit is {limit:,} bytes.")
