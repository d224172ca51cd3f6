"""`become-human recall`."""


def recall() -> None:
    raise NotImplementedError
