"""Who had each workspace file made, and where. A file with no origin is the owner's."""

from dataclasses import astuple, dataclass

from become_human.store.database import Tables


@dataclass(frozen=True, slots=True)
class Origin:
    path: str  # In lower case, as a file system may not tell cases apart.
    member_id: str
    channel_id: str  # Empty once an admin has approved it for everyone.
    size: int


class Origins(Tables):
    FAMILY = "origins"
    MIGRATIONS = (
        """CREATE TABLE origins (
            path TEXT PRIMARY KEY, member_id TEXT NOT NULL, channel_id TEXT NOT NULL, size INTEGER NOT NULL
        ) WITHOUT ROWID""",
    )

    def set(self, origin: Origin) -> None:
        with self._writing() as db:
            db.execute("REPLACE INTO origins VALUES (?, ?, ?, ?)", astuple(origin))

    def drop(self, path: str) -> None:
        with self._writing() as db:
            db.execute("DELETE FROM origins WHERE path = ?", (path.casefold(),))

    def of(self, path: str) -> Origin | None:
        rows = self._read("SELECT * FROM origins WHERE path = ?", path.casefold())
        return Origin(*rows[0]) if rows else None

    def all(self) -> list[Origin]:
        return [Origin(*row) for row in self._read("SELECT * FROM origins")]
