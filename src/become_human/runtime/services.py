"""What all servers share. None of it holds anything that was said in one."""

from dataclasses import dataclass, field

from become_human.agent.speech import Habits
from become_human.core.ports import Chat, Clock
from become_human.core.settings import Settings
from become_human.models.pool import Models
from become_human.runtime.tasks import Tasks
from become_human.store.home import Home


@dataclass(slots=True, kw_only=True)
class Services:
    home: Home
    settings: Settings
    chat: Chat
    models: Models
    clock: Clock
    habits: Habits = field(default_factory=Habits)
    tasks: Tasks = field(default_factory=Tasks)  # Work under way.
    timers: Tasks = field(default_factory=Tasks)  # What waits for its time, and the syncing of files.
