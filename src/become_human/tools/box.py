"""Which tools are offered, always in the same order, since they head the prompt that a provider caches."""

from become_human.core.settings import Settings
from become_human.tools import (
    actions,
    attachments,
    history,
    painting,
    remembering,
    reminders,
    sandbox,
    web,
    workspace,
)
from become_human.tools.kit import Tool

_FAMILIES = (workspace, remembering, actions, history, reminders, web, attachments, sandbox, painting)


def built_in(settings: Settings) -> list[Tool]:
    """Slow the first time, as it tries the sandbox. It logs why a tool that is switched on is withheld."""
    return [tool for family in _FAMILIES for tool in family.offered(settings)]
