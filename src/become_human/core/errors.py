"""The two errors whose text is written for a reader."""


class Refusal(Exception):
    """A command cannot go on. Its text is for the owner: a line or two that name the cause and the fix."""


class Declined(Exception):
    """Something asked for in chat is not done. Its text is for the model: short, and says what works."""
