"""state.sqlite3: what a guild's log cannot tell. Unlike the index, it is never discarded, even when damaged.

Every failure is an `OSError`. A feature adds its tables with a `Tables` subclass on `State.database`.
"""

from pathlib import Path

from become_human.store.calls import Calls
from become_human.store.consent import Consent
from become_human.store.database import Database
from become_human.store.marks import Marks
from become_human.store.outcomes import Outcomes
from become_human.store.places import Places
from become_human.store.sqlite import in_background
from become_human.store.tuning import Tuning


class State:
    def __init__(self, guild_folder: Path) -> None:
        self.database = Database(guild_folder / "state.sqlite3")
        self.calls = Calls(self.database)
        self.outcomes = Outcomes(self.database)
        self.places = Places(self.database)
        self.marks = Marks(self.database)
        self.consent = Consent(self.database)
        self.tuning = Tuning(self.database)

    @property
    def dirty(self) -> bool:
        return self.outcomes.dirty

    async def sync(self) -> None:
        if self.dirty:
            await in_background(self.outcomes.flush)

    def close(self) -> None:
        """Write what is waiting, and free the memory and the descriptors. It opens again when next used."""
        try:
            self.outcomes.flush()
        finally:
            self.places.clear_cache()
            self.consent.clear_cache()
            self.database.close()
