"""Summaries of a channel's earlier talk, as its prompt shows them.

One appears only once the start of its window may have left the transcript. Sooner would say nothing new, and
would cost the prefix cache all that follows it.
"""

from datetime import datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from become_human.memory.veil import Veil
from become_human.store.history import Summary, history_of
from become_human.store.records import Records

if TYPE_CHECKING:
    from become_human.memory.view import View


def shown(records: Records, view: "View", limit: int) -> list[str]:
    """Oldest first."""
    own = [
        each for each in history_of(records.folder).all() if each.summary and view.channel_id in each.sources
    ]
    if not (own and limit):
        return []
    in_sight = {message.id for message in view.recent(view.settings.conversation.max_recent_messages)}
    gone = (each for each in own if not (each.window and each.window.first_id in in_sight))
    veil = Veil(records)
    visible = [
        each for each in gone if all(map(view.may_repeat, each.sources)) and not veil.hides_summary(each)
    ]
    zone = view.settings.runtime.zone
    return [f"{_dates(each, zone)}: {each.summary}" for each in visible[-limit:]]


def _dates(summary: Summary, zone: ZoneInfo) -> str:
    window = summary.window
    times = (window.first_at, window.last_at) if window else (summary.time.timestamp(),)
    return " to ".join(dict.fromkeys(f"{datetime.fromtimestamp(at, zone):%Y-%m-%d}" for at in times))
