"""Finds the outcome that someone means when they ask why."""

from dataclasses import dataclass, replace

from become_human.core.events import Message
from become_human.core.outcomes import ANSWERED, Cause, Outcome
from become_human.memory.veil import Veil
from become_human.store.outcomes import Recorded
from become_human.store.records import Records

_NO_SURPRISE = (*ANSWERED, Cause.REACTED, Cause.FROM_BOT, Cause.WITHDRAWN)
_SEARCHED = 500  # Outcomes.
_WRITING_SECONDS, _CLOCKS_DIFFER = 600, 2


@dataclass(frozen=True, slots=True)
class Reason:
    message_id: str
    channel_id: str
    at: float
    outcome: Outcome
    message: Message | None  # None if it was never kept, or has been deleted.


def reason_for(records: Records, message_id: str) -> Reason | None:
    """For one of the bot's own posts, that is the reason of the message which it answered."""
    veil = Veil(records)
    if recorded := records.state.outcomes.of(message_id):
        return _reason(records, veil, message_id, recorded)
    post = records.archive.message(message_id)
    if not (post and post.author.is_bot):
        return None
    for each in reversed(records.state.outcomes.latest(post.channel_id, _SEARCHED)):
        follows = -_CLOCKS_DIFFER < each.at - post.at < _WRITING_SECONDS
        if follows and each.outcome.cause in ANSWERED and each.outcome.message_ids:
            reason = _reason(records, veil, each.outcome.message_ids[-1], each)
            if _is_first_post_since(records, post, reason.at):
                return reason
    return None


def unanswered(records: Records, channel_id: str | None, limit: int) -> list[Reason]:
    """People's latest messages that got no response, in one channel or in all. Newest first."""
    last: dict[str, Recorded] = {}
    for recorded in records.state.outcomes.latest(channel_id, max(_SEARCHED, 2 * limit)):
        for message_id in reversed(recorded.outcome.message_ids):
            last.setdefault(message_id, recorded)
    passed = [pair for pair in last.items() if pair[1].outcome.cause not in _NO_SURPRISE]
    veil = Veil(records)
    # An outcome can come minutes after its message, so more are read than are needed.
    reasons = (_reason(records, veil, *pair) for pair in passed[: limit + 50])
    return sorted(reasons, key=lambda reason: -reason.at)[:limit]


def drafts(records: Records) -> list[Reason]:
    """What it would have said in shadow mode, newest first."""
    kept, veil = records.state.outcomes.caused_by(Cause.SHADOW, 100), Veil(records)
    reasons = (
        _reason(records, veil, each.outcome.message_ids[-1], each)
        for each in kept
        if each.outcome.message_ids
    )
    return [reason for reason in reasons if reason.outcome.detail]


def _reason(records: Records, veil: Veil, message_id: str, recorded: Recorded) -> Reason:
    message = records.archive.message(message_id)
    outcome = veil.over(recorded) if message else replace(recorded.outcome, detail="")
    return Reason(message_id, recorded.channel_id, message.at if message else recorded.at, outcome, message)


def _is_first_post_since(records: Records, post: Message, since: float) -> bool:
    """Earlier parts of the same answer do not count: they follow each other with nobody in between."""
    recent = records.archive.recent(post.channel_id, _SEARCHED)
    own = [each.author.id == post.author.id for each in recent if since < each.at <= post.at]
    return bool(own) and own == sorted(own)
