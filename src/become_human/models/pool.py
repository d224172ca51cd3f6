"""The one door to every model. A call never waits behind work that nobody asked for."""

import asyncio

from pydantic_ai.messages import ModelResponse

from become_human.core.errors import Refusal
from become_human.core.ports import Clock
from become_human.core.settings.llm import Llm
from become_human.models.asking import OnText, Purpose, Request
from become_human.models.compatible import Compatible
from become_human.models.line import Line

# Requests in flight. Each kind has its own share, and none can take another's.
CALLS, UNASKED, UPKEEP = 32, 8, 2


class Models:
    def __init__(self, llm: Llm, clock: Clock) -> None:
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

    def context_window(self, purpose: Purpose) -> int:
        return self._line.context_window

    async def aclose(self) -> None:
        await self._line.provider.aclose()

    def _lane(self, request: Request) -> asyncio.Semaphore:
        if request.caller_id:
            return self._calls
        return self._upkeep if request.purpose in ("compact", "dream") else self._unasked
