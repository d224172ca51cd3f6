"""`become-human logout`."""


def logout() -> None:
    raise NotImplementedError
