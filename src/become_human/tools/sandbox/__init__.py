"""The tool that runs programs. It never runs one unisolated unless the owner asked for that."""

import asyncio
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import structlog

from become_human.core.environment import variable
from become_human.core.errors import Declined, Refusal
from become_human.core.ports import ChatError
from become_human.core.settings import Settings
from become_human.memory.pen import LARGEST_FILE
from become_human.tools.attachments import download
from become_human.tools.errand import Errand
from become_human.tools.kit import Tool, tool
from become_human.tools.sandbox.bare import Bare
from become_human.tools.sandbox.cargo import pack
from become_human.tools.sandbox.running import Job, Place
from become_human.tools.workspace import save

log = structlog.get_logger()

RUNS_AT_ONCE, MOST_ATTACHMENTS = 2, 5
_LONGEST_ARGV = 100_000  # In bytes. Linux takes 128 KiB in one argument.


def offered(settings: Settings, private: Sequence[Path] = ()) -> list[Tool]:
    """`private` is what to hide, even inside a system folder, beyond what the settings lead to."""
    if not settings.tools.sandbox_exec:
        return []
    if not settings.sandbox.enabled:
        log.warning(
            "sandbox.enabled is false, which voids the privacy guarantees: anyone in chat can have a program "
            "run as this user, and read every channel's log, the settings and the keys"
        )
        return [_tool_for(Bare(settings.sandbox))]
    try:
        return [_tool_for(_jail(settings, private))]
    except Refusal as refusal:
        log.warning(f"sandbox_exec is withheld: {refusal}")
        return []


def _jail(settings: Settings, private: Sequence[Path]) -> Place:
    if sys.platform == "linux":
        from become_human.tools.sandbox.jail import Jail

        homes = [settings.runtime.root_dir, variable("BECOME_HUMAN_HOME"), "."]
        named = [*homes, *(f"{home}/.env" for home in homes), "~", settings.llm.codex.auth_path]
        return Jail.tried(settings, [*private, *(Path(os.path.expanduser(each)) for each in named)])  # noqa: PTH111
    else:  # noqa: RET505 - mypy follows platforms only by branch.
        raise Refusal("bubblewrap runs only on Linux. Use WSL 2 or Docker, or see docs/sandbox.md.")


def _tool_for(place: Place) -> Tool:
    turns = asyncio.Semaphore(RUNS_AT_ONCE)

    @tool
    async def sandbox_exec(errand: Errand, argv: list[str], attachments: list[str] | None = None) -> str:
        """Run a program, such as ["python3","-c","..."], in a copy of the workspace. Files that it writes
        are saved. attachments (attachment://ID) are put there under their file names."""
        _check(argv, attachments or [])
        async with turns:
            attached = await _attached(errand, attachments or [])
            shown = errand.view.files
            files, remarks = await asyncio.to_thread(lambda: pack(shown.on_disk(), argv))
            finished = await place.run(Job(argv, files | attached))
            saved = [await _keep(errand, path, data) for path, data in finished.made.items()]
        placed = [f"Attached as: {', '.join(attached)}"] if attached else []
        # The output goes last, since a long result is cut from its end.
        output = f"Output:\n{finished.output}" if finished.output else "No output."
        return "\n".join([finished.ending, *placed, *saved, *remarks, *finished.remarks, output])

    return sandbox_exec


def _check(argv: Sequence[str], refs: Sequence[str]) -> None:
    if not (argv and argv[0]):
        raise Declined('argv needs a program, as in ["python3", "script.py"].')
    if sum(len(each.encode(errors="replace")) + 1 for each in argv) > _LONGEST_ARGV:
        raise Declined("argv is too long. Write the script to a file, and run that.")
    if any(re.search("[\0\ud800-\udfff]", each) for each in argv):
        raise Declined("argv holds a character that no program can be given.")
    if len(refs) > MOST_ATTACHMENTS:
        raise Declined(f"A run takes {MOST_ATTACHMENTS} attachments at most.")


async def _attached(errand: Errand, refs: Sequence[str]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    for ref in dict.fromkeys(refs):
        attachment, data = await download(errand, ref, LARGEST_FILE)
        # A member chose the name, so it must not be able to name a folder.
        name = re.sub(r'[\x00-\x1f\\/:*?"<>|]', "_", attachment.filename)[-60:].strip(". ") or attachment.id
        files[f"{attachment.id}-{name}" if name in files else name] = data
    return files


async def _keep(errand: Errand, path: str, data: bytes) -> str:
    try:
        return await save(errand, path, data)
    except (Declined, ChatError) as refusal:  # The second is from asking for approval.
        return f"{path} is not kept: {refusal}"
    except OSError as error:  # Such as a folder of that name.
        return f"{path} is not kept: {error.strerror}."
