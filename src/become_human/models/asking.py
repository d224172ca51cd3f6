"""What the agent hands over when it asks a model, whichever provider will serve it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_ai.messages import ModelMessage
from pydantic_ai.tools import ToolDefinition

Purpose = Literal["decide", "reply", "compact", "dream", "other"]

# Called with the model's name and all the text of this attempt so far. A retry starts again from nothing.
OnText = Callable[[str, str], None]


@dataclass(frozen=True, slots=True, kw_only=True)
class Request:
    purpose: Purpose
    guild_id: str
    channel_id: str  # With the purpose, it makes the provider's cache key.
    messages: Sequence[ModelMessage]  # The first holds the only system prompt.
    max_tokens: int
    tools: Sequence[ToolDefinition] = ()
    schema: Mapping[str, Any] | None = None  # JSON is wanted. The prompt must describe it too.
    caller_id: str | None = None  # The member whose call this answers. None for anything unasked.


class ModelFailure(Exception):
    """No answer came, retries included. The text is for the owner, not a channel, and holds no secret."""


class TooLong(ModelFailure):
    """The prompt did not fit, so a shorter one may work."""
