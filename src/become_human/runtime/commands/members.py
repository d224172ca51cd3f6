"""A family of commands."""

from become_human.runtime.commands.kit import Family

FAMILY = Family()
