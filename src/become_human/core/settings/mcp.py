"""McpServer."""

from become_human.core.settings.base import Section


class McpServer(Section):
    pass
