"""The doctor's findings, printed as they come. A fault stops the bot's work; a warning only lessens it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from become_human.cli.screen import Screen
from become_human.core.errors import Refusal


class Report:
    def __init__(self) -> None:
        self.screen, self._counts = Screen(), Counter[str]()

    @property
    def faults(self) -> int:
        return self._counts["fault"]

    def ok(self, finding: str) -> None:
        self._add("ok", finding)

    def note(self, finding: str) -> None:
        self._add("note", finding)

    def warn(self, finding: str, fix: str = "") -> None:
        self._add("warning", finding, fix)

    def fault(self, finding: str, fix: str = "") -> None:
        self._add("fault", finding, fix)

    @contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """However this check fails, the next one runs."""
        try:
            with self.screen.working(f"Checking {what}…"):
                yield
        except Refusal as refusal:
            self.fault(str(refusal))
        except OSError as error:
            self.fault(f"Could not check {what}: {error}", "Mend that file's owner or permissions.")
        except Exception as error:
            self.fault(
                f"Could not check {what}: {error!r}", "This is a bug in become-human. Please report it."
            )

    def sum_up(self) -> None:
        found = [counted(self._counts[kind], kind) for kind in ("fault", "warning") if self._counts[kind]]
        self.screen.heading(f"Found {' and '.join(found)}." if found else "All is well.")

    def _add(self, kind: str, finding: str, fix: str = "") -> None:
        self._counts[kind] += 1
        self.screen.marked(kind, f"{finding}\n{fix}".strip())


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
