"""Large bodies and answers, which count against the memory budget while they travel."""

import asyncio
from collections.abc import Callable
from functools import lru_cache
from time import monotonic

from starlette.types import Message, Receive, Send

from separatrix_service.jobs.budget import POLL_SECONDS, WAIT_SECONDS, Budget, Hold, no_room
from separatrix_service.limits import MIB

LARGE_ANSWER = 2 * MIB
_BOOKED_SECONDS = 1.0
_PIECE = MIB // 4


async def metered(
    receive: Receive, hold: Hold, declared: int, kept: float, check: Callable[[int], None]
) -> Receive:
    """`receive`, once there is room for a body of which at most `kept` bytes stay in memory.

    Room is booked beforehand, or many half-arrived bodies could each wait for the others. The
    booking soon lapses, so that a body that never comes holds nothing.
    """
    size, lapses = 0, None

    async def counted() -> Message:
        nonlocal size, lapses
        if not lapses:
            lapses = asyncio.get_running_loop().call_later(_BOOKED_SECONDS, lapse)
        message = await receive()
        check(size := size + len(message.get("body", b"")))
        await _wait_for(hold, min(size, kept))
        await _take_turn()
        return message

    def lapse() -> None:
        hold.shrink(size)

    await _wait_for(hold, min(declared, kept))
    return counted


async def send_in_pieces(send: Send, body: bytes, budget: Budget) -> None:
    """Each piece waits for the client, so the answer is counted until it has been taken."""
    with Hold(budget, "transit") as hold:
        hold.set(len(body))
        for start in range(0, len(body), _PIECE):
            piece, more = memoryview(body)[start : start + _PIECE], start + _PIECE < len(body)
            await send({"type": "http.response.body", "body": piece, "more_body": more})
            await _take_turn()


async def _take_turn() -> None:
    """One piece moves in each turn of the loop, so that turns stay short for small requests."""
    async with _turnstile(asyncio.get_running_loop()):
        await asyncio.sleep(0)


@lru_cache(maxsize=1)
def _turnstile(_: asyncio.AbstractEventLoop) -> asyncio.Lock:
    return asyncio.Lock()


async def _wait_for(hold: Hold, size: float) -> None:
    deadline = monotonic() + WAIT_SECONDS
    while not hold.grow(size):
        if monotonic() > deadline:
            raise no_room()
        await asyncio.sleep(POLL_SECONDS)
