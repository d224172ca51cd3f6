"""The one door to every model. A call never waits behind work that nobody asked for."""

import asyncio
from collections.abc import Awaitable, Callable

from pydantic_ai.messages import ModelResponse

from become_human.core.errors import Refusal
from become_human.core.outcomes import Cause
from become_human.core.ports import Clock
from become_human.core.settings import Settings
from become_human.models.asking import OnText, Purpose, Request
from become_human.models.compatible import Compatible
from become_human.models.line import Line
from become_human.store.home import Home

# Requests in flight. Each kind has its own share, and none can take another's.
CALLS, UNASKED, UPKEEP = 32, 8, 2


class Models:
    def __init__(self, settings: Settings, home: Home, clock: Clock) -> None:
        llm = settings.llm
        if llm.provider == "openai-codex":
            raise Refusal(
                'The provider "openai-codex" is not available. '
                'Set llm.provider to "openai-compatible" in config.json.'
            )
        self._line = Line(Compatible(llm), llm, clock)
        self._calls = asyncio.Semaphore(CALLS)
        self._unasked = asyncio.Semaphore(UNASKED)
        self._upkeep = asyncio.Semaphore(UPKEEP)

    async def check(self) -> None:
        """Raise Refusal if the endpoint cannot be reached or rejects the key."""
        await self._line.provider.check()

    async def ask(self, request: Request, on_text: OnText | None = None) -> ModelResponse:
        """One answer, with text or tool calls in it. Raises ModelFailure."""
        async with self._lane(request):
            return await self._line.ask(request, on_text)

    def bar(self, guild_id: str, caller_id: str | None) -> Cause | None:
        """What forbids spending anything just now: on this member's call, or with None, on unasked talk."""
        return None

    async def watch(self, set_away: Callable[[bool], Awaitable[None]]) -> None:
        """Runs until it is cancelled, and says when the bot pauses and resumes."""

    def context_window(self, purpose: Purpose) -> int:
        return self._line.context_window

    async def aclose(self) -> None:
        await self._line.provider.aclose()

    def _lane(self, request: Request) -> asyncio.Semaphore:
        if request.caller_id:
            return self._calls
        return self._upkeep if request.purpose in ("compact", "dream") else self._unasked
