"""Whose data `export` and `erase` are about."""

from pathlib import Path

from become_human.core.errors import Refusal
from become_human.store.home import Home
from become_human.store.names import read_names


def folders_of(home: Home, server: str | None, member: str | None) -> list[Path]:
    if server is None and member is None:
        raise Refusal("Give --member, --server, or both.")
    if member is not None and not (member.isascii() and member.isdecimal()):
        raise Refusal(
            "--member takes an id. In Discord's Developer Mode, right-click the member: Copy User ID."
        )
    known = sorted(folder for folder in home.root.glob("guilds/*/") if folder.name.isdecimal())
    if not known:
        raise Refusal(f"There is no server's data in {home.root}.")
    if wanted := [folder for folder in known if server in (None, folder.name)]:
        return wanted
    names = ", ".join(f"{folder.name} {read_names(folder).name}".strip() for folder in known)
    raise Refusal(f"There is no data of server {server}. There is: {names}")
