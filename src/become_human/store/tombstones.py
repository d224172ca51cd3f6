"""The deletions and edits that are not swept yet, read from the log when a View first needs them."""

from become_human.store.erased import Erased
from become_human.store.ledger import Ledger

MOST_TOMBSTONES = 200  # They are read on the event loop.


class Tombstones:
    def __init__(self) -> None:
        self._ids: set[str] = set()
        self._read: dict[str, Erased | None] = {}
        self._listed_whole: bool | None = None

    def add(self, message_id: str) -> None:
        if len(self._ids) <= MOST_TOMBSTONES:
            self._ids.add(message_id)
        self._read.pop(message_id, None)

    def erased(self, ledger: Ledger) -> list[Erased] | None:
        if self._listed_whole != ledger.whole:
            self._ids, self._read, self._listed_whole = ledger.unswept(MOST_TOMBSTONES + 1), {}, ledger.whole
        # Without the index, what an older message said cannot be found.
        if len(self._ids) > (MOST_TOMBSTONES if ledger.whole else 0):
            return None
        self._read |= {key: ledger.erased(key) for key in self._ids - self._read.keys()}
        return list(filter(None, self._read.values()))
