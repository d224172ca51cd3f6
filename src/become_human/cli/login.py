"""`become-human login`."""


def login() -> None:
    raise NotImplementedError
