"""After a gap: fetches a bounded stretch of each channel, and answers the recent calls in it exactly once."""

from collections.abc import Sequence

import structlog

from become_human.core.events import Deleted, Edited, Message
from become_human.core.guild import Guild, Kind
from become_human.core.outcomes import Cause, Outcome
from become_human.core.ports import Chat, ChatError, Gone
from become_human.runtime.ears import Ears
from become_human.store.archive import Known

log = structlog.get_logger()

MOST_CHANNELS = 50
MOST_MESSAGES = 100
STILL_WAITING = 30 * 60  # Seconds. Whoever called before that has moved on.
_LIVELY = 7 * 86_400  # A channel this recent is read even with nothing new, to notice edits and deletions.


async def catch_up(ears: Ears, known: Sequence[Known]) -> None:
    """`known` is where the log stood when the gap ended, before any live event, the latest channel first."""
    services = ears.server.services
    allows = services.settings.discord.allows_channel
    places = (*known, *_silent_so_far(ears.server.guild, known))
    read = 0
    for place in (place for place in places if allows(place.channel_id, place.parent_id)):
        is_lively = place in known and services.clock.now() - place.last_at < _LIVELY
        try:
            missed = await _read(ears, place, only_news=not is_lively)
        except ChatError as error:
            log.info("Could not catch up", channel=place.channel_id, reason=str(error))
            missed = []
        if missed or place in known:
            _answer_calls(ears, place.channel_id, missed)
        read += bool(missed or is_lively)
        if read == MOST_CHANNELS:
            break


def _silent_so_far(guild: Guild, known: Sequence[Known]) -> list[Known]:
    """The other channels count from the log's last message. A new server's past is not read at all."""
    if not known:
        return []
    heard, last = {place.channel_id for place in known}, known[0]
    others = (each for each in guild.channels.values() if each.id not in heard and each.kind != Kind.FORUM)
    return [Known(each.id, each.parent_id, last.last_message_id, last.last_at) for each in others]


async def _read(ears: Ears, place: Known, *, only_news: bool) -> list[Message]:
    """Stores what was missed, and returns it."""
    chat, archive = ears.server.services.chat, ears.server.records.archive
    # Taken before the request, so that a message that arrives meanwhile is not thought deleted.
    stored = [] if only_news else archive.unscreened(place.channel_id, MOST_MESSAGES)
    after = place.last_message_id if only_news else None
    fetched = await chat.history(place.channel_id, MOST_MESSAGES, after=after)
    standing = {message.id: message for message in fetched}
    for old in reversed(stored):
        if new := standing.get(old.id):
            if (new.edited_at or 0) - (old.edited_at or 0) > 0.001:  # The log rounds to milliseconds.
                ears.hear(Edited(new))
        elif (fetched and old.at > fetched[0].at) or await _is_gone(chat, old):
            ears.hear(Deleted.of(old, at=ears.server.services.clock.now()))
        else:
            break  # The fetched stretch ends here.
    return [message for message in fetched if message.at > place.last_at and ears.keep(message)]


async def _is_gone(chat: Chat, message: Message) -> bool:
    try:
        await chat.fetch(message.channel_id, message.id)
    except ChatError as error:
        return isinstance(error, Gone)
    return False


def _answer_calls(ears: Ears, channel_id: str, missed: Sequence[Message]) -> None:
    server = ears.server
    records, me_id = server.records, server.guild.me.id
    owed = {
        call.message_id: call for call in records.state.calls.unsettled() if call.channel_id == channel_id
    }
    waiting = {message.id: message for message in missed if message.author.id != me_id}
    waiting |= {message.id: message for message in map(records.archive.message, owed) if message}
    # A post of its own that the log lacked is an answer that went out just before a crash.
    answered_until = max((message.at for message in missed if message.author.id == me_id), default=0)
    for message in sorted(waiting.values(), key=lambda message: message.at):
        call = owed.get(message.id)
        if message.at < answered_until and not (call and call.status == "open"):
            records.state.calls.settle([message.id])
        elif message.at > server.services.clock.now() - STILL_WAITING:
            ears.tell(message, late=True)
        elif call:
            records.state.calls.settle([message.id])
            server.record(channel_id, Outcome((message.id,), Cause.ERROR, "the bot was down for too long"))
