"""What happens in a chat, in the same shape whichever front it came from.

Ids are opaque strings and times are seconds since the epoch. `channel_id` is always the place where a thing
was said, so a thread's own id; `parent_id` is set only in a thread.
"""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Author:
    id: str
    name: str  # As the server shows it.
    username: str = ""
    is_bot: bool = False


@dataclass(frozen=True, slots=True)
class Quote:
    """The message that a reply points at. Only its id is known once it is deleted."""

    message_id: str
    author_id: str = ""
    author_name: str = ""
    text: str = ""


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    filename: str
    url: str = ""
    mime_type: str = ""
    size: int = 0

    @property
    def is_picture(self) -> bool:
        return self.mime_type.startswith("image/")


@dataclass(frozen=True, slots=True)
class Embed:
    title: str = ""
    description: str = ""
    url: str = ""


@dataclass(frozen=True, slots=True)
class Poll:
    question: str
    answers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Reaction:
    emoji: str  # The character itself, or `<:name:id>`.
    count: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    id: str
    guild_id: str
    channel_id: str
    author: Author
    text: str  # As a reader sees it: `@민수`.
    at: float
    raw: str = ""  # As it was sent: `<@1234>`. Empty when that is the same as `text`.
    parent_id: str | None = None
    edited_at: float | None = None
    reply_to: Quote | None = None
    mentions: tuple[Author, ...] = ()
    pings_me: bool = False  # The text mentions the bot or its managed role. A reply's own ping is not that.
    attachments: tuple[Attachment, ...] = ()
    embeds: tuple[Embed, ...] = ()
    forwards: tuple[str, ...] = ()
    stickers: tuple[str, ...] = ()
    poll: Poll | None = None
    reactions: tuple[Reaction, ...] = ()
    # A webhook's author is a bot, until the post is recognised as a member's proxy and inherits their id.
    by_webhook: bool = False

    def quoted(self) -> Quote:
        return Quote(self.id, self.author.id, self.author.name, self.text)


@dataclass(frozen=True, slots=True)
class Posted:
    message: Message


@dataclass(frozen=True, slots=True)
class Edited:
    message: Message


@dataclass(frozen=True, slots=True, kw_only=True)
class Happening:
    """Where and when, for an event that carries no message."""

    guild_id: str
    channel_id: str
    at: float
    parent_id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Deleted(Happening):
    message_id: str

    @classmethod
    def of(cls, message: Message, *, at: float) -> "Deleted":
        return cls(
            guild_id=message.guild_id,
            channel_id=message.channel_id,
            parent_id=message.parent_id,
            message_id=message.id,
            at=at,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Reacted(Happening):
    message_id: str
    member_id: str
    emoji: str
    added: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class Typing(Happening):
    member_id: str


LoggedEvent = Posted | Edited | Deleted | Reacted
Event = LoggedEvent | Typing


def place_of(event: Event) -> Message | Happening:
    """Whichever part of the event holds its guild, channel and time."""
    return event.message if isinstance(event, Posted | Edited) else event
