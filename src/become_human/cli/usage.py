"""`become-human usage`."""


def usage() -> None:
    raise NotImplementedError
