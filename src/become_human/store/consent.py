"""Who has opted out or asked to be forgotten. It holds ids and times, and is kept for good."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import astuple, dataclass, replace
from pathlib import Path

from become_human.core.events import LoggedEvent, Message, Posted, Quote, Reacted
from become_human.core.reminders import BELL, reminded_by
from become_human.store.database import Database, Tables


@dataclass(frozen=True, slots=True)
class Wish:
    member_id: str
    out_since: float | None = None
    heard_from: float = 0  # Nothing said before this is stored anew, as a backfill would.
    forgetting: float | None = None  # All that they said until then is still to be swept.


class Consent(Tables):
    FAMILY = "consent"
    MIGRATIONS = (
        """CREATE TABLE consent (
            member_id TEXT PRIMARY KEY, out_since REAL, heard_from REAL NOT NULL, forgetting REAL
        ) WITHOUT ROWID""",
    )

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        self._cached: dict[str, Wish] | None = None

    @property
    def wishes(self) -> dict[str, Wish]:
        if self._cached is None:
            self._cached = {row[0]: Wish(*row) for row in self._read("SELECT * FROM consent")}
        return self._cached

    @property
    def is_forgetting(self) -> bool:
        return any(wish.forgetting for wish in self.wishes.values())

    def of(self, member_id: str) -> Wish:
        return self.wishes.get(member_id) or Wish(member_id)

    def is_out(self, member_id: str) -> bool:
        return member_id in self.wishes and self.wishes[member_id].out_since is not None

    def _withholds(self, member_id: str, at: float = 0) -> bool:
        """Whether what is held of them, from that time, is kept from the model."""
        wish = self.wishes.get(member_id)
        return wish is not None and (wish.out_since is not None or at <= (wish.forgetting or -1))

    def screen(self, message: Message) -> Message | None:
        """A stored message as it may be read."""
        if not self.wishes:
            return message
        if self._withholds(message.author.id, message.at) or self._withholds(reminded_by(message)):
            return None
        if (quote := message.reply_to) and self._withholds(quote.author_id):
            return replace(message, reply_to=Quote(quote.message_id))
        return message

    def admit(self, event: LoggedEvent, stored: Callable[[str], Message | None]) -> LoggedEvent | None:
        """An event as it may be stored."""
        if not self.wishes:
            return event
        if isinstance(event, Reacted):
            return None if self.is_out(event.member_id) else event
        if not isinstance(event, Posted):
            return event
        message, quote = event.message, event.message.reply_to
        if self.is_out(message.author.id) or message.at <= self.of(message.author.id).heard_from:
            return None
        # A backfill cannot tell whose proxy a webhook was.
        if message.by_webhook and any(message.at <= wish.heard_from for wish in self.wishes.values()):
            return None
        if self.is_out(reminded_by(message)):  # It is delivered, but its words are theirs.
            return None
        # A reply brings its own copy of what it answers, however old that is.
        is_doubtful = quote and (quote.author_id in self.wishes or quote.text.startswith(BELL))
        if quote and is_doubtful and not stored(quote.message_id):
            return Posted(replace(message, reply_to=Quote(quote.message_id)))
        return event

    def opt_out(self, member_id: str, now: float) -> None:
        if not self.is_out(member_id):
            self._set(replace(self.of(member_id), out_since=now))

    def opt_in(self, member_id: str, now: float) -> None:
        if self.is_out(member_id):
            self._set(replace(self.of(member_id), out_since=None, heard_from=now))

    def forget(self, member_id: str, until: float) -> None:
        self._set(replace(self.of(member_id), heard_from=until, forgetting=until))

    def forgotten(self, wish: Wish) -> None:
        if (current := self.of(wish.member_id)).forgetting == wish.forgetting:  # They may have asked again.
            self._set(replace(current, forgetting=None))

    def clear_cache(self) -> None:
        self._cached = None

    def _set(self, wish: Wish) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO consent VALUES (?, ?, ?, ?)", astuple(wish))
        self._cached = self.wishes | {wish.member_id: wish}


def screen_of(guild_folder: Path) -> Callable[[Message], Message | None]:
    """`Consent.screen` as it stands now, for a command that reads a server's log without the bot."""
    with closing(Database(guild_folder / "state.sqlite3")) as database:
        consent = Consent(database)
        return consent.screen if consent.wishes else lambda message: message
