"""What a way of reaching a model must offer. Retrying and negotiating are done above it, the same for all."""

from collections.abc import Set
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from pydantic_ai.exceptions import AgentRunError
from pydantic_ai.models import StreamedResponse

from become_human.models.asking import Request
from become_human.models.options import Option


class Provider(Protocol):
    name: str  # The model's.

    async def check(self) -> None:
        """Raise Refusal if no request could work."""

    def options(self, request: Request, without: Set[Option]) -> set[Option]:
        """The options that `stream` would send."""

    def stream(self, request: Request, options: Set[Option]) -> AbstractAsyncContextManager[StreamedResponse]:
        """One try. It fails with pydantic-ai's errors."""

    def explain(self, error: AgentRunError) -> str:
        """The cause and the fix, for the owner, with no secret."""

    async def aclose(self) -> None: ...
