"""Budget."""

from become_human.core.settings.base import Section


class Budget(Section):
    pass
