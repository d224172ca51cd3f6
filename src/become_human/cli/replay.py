"""`become-human replay`."""


def replay() -> None:
    raise NotImplementedError
