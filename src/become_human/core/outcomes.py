"""Why the bot spoke or did not. Every message that the machine hears ends in a recorded outcome."""

from dataclasses import dataclass
from enum import StrEnum


class Cause(StrEnum):
    """The values are stored, so they never change."""

    # It spoke.
    CALLED = "called"
    FOLLOWED_UP = "followed_up"
    JOINED_IN = "joined_in"
    REACTED = "reacted"
    # It did not look.
    FROM_BOT = "from_bot"
    LOW_ATTENTION = "low_attention"
    TAKEN_UP = "taken_up"
    WITHDRAWN = "withdrawn"
    NOT_ALLOWED = "not_allowed"  # A call outside the allowlist. Only its id is kept.
    # The model looked.
    SILENT = "silent"
    LEFT = "left"
    SHADOW = "shadow"  # `detail` is what it would have said.
    # It gave up an answer.
    STOPPED = "stopped"
    OVERTAKEN = "overtaken"
    # Code held it back. `detail` names the setting or the mode, and `until` says when the gate lifts.
    GATE = "gate"
    MODE = "mode"
    HUSHED = "hushed"
    TAUNTED = "taunted"
    WARY = "wary"
    FAIR_SHARE = "fair_share"
    OPTED_OUT = "opted_out"
    MEMBER_LIMIT = "member_limit"
    BUDGET = "budget"
    QUOTA = "quota"
    # It could not.
    NO_PERMISSION = "no_permission"
    OVERLOADED = "overloaded"
    ERROR = "error"


ANSWERED = (Cause.CALLED, Cause.FOLLOWED_UP, Cause.JOINED_IN)


@dataclass(frozen=True, slots=True)
class Outcome:
    message_ids: tuple[str, ...]
    cause: Cause
    detail: str = ""
    until: float | None = None
