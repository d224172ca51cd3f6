"""Summaries of earlier talk."""

from typing import TYPE_CHECKING

from become_human.store.records import Records

if TYPE_CHECKING:
    from become_human.memory.view import View


def shown(records: Records, view: "View", limit: int) -> list[str]:
    return []
