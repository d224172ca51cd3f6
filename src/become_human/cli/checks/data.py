"""The doctor on the home: skills, Markdown, databases, file modes and free space. It only reads."""

import os
import shutil
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from become_human.cli.checks.report import Report, counted
from become_human.core.errors import Declined
from become_human.memory.files import MOST_SKILLS, page_at
from become_human.memory.skills import front_page, read_skill
from become_human.store.config import env_files
from become_human.store.home import Home
from become_human.store.names import read_names
from become_human.store.shelves import Shelves
from become_human.store.soundness import damage_in
from become_human.store.workspace import MAX_BYTES, TEMPLATES

_LITTLE_SPACE = 200 * 2**20
_REBUILT = "index.sqlite3"


def check_skills(report: Report, home: Home) -> None:
    workspaces = {_name(folder): folder / "workspace" for folder in _servers(home)}
    for name, workspace in (workspaces or {"Built in": TEMPLATES}).items():
        with report.checking(f"the skills of {name}"):
            shelves, sound = Shelves(workspace), 0
            skills = shelves.folders("skills")
            for skill in skills[:MOST_SKILLS]:
                try:
                    if (page := _text(shelves, front_page(skill))) is None:
                        raise Declined("It has no SKILL.md. Add one, or remove the folder.")
                    read_skill(skill, page)
                    sound += 1
                except (Declined, OSError) as fault:
                    report.fault(
                        f"{name}: the skill in {workspace / 'skills' / skill} is skipped.", str(fault)
                    )
            if len(skills) > MOST_SKILLS:
                report.warn(f"{name}: only the first {MOST_SKILLS} skills are read.", "Remove some.")
            report.ok(f"{name}: {counted(sound, 'skill')} can be used.")


def check_data(report: Report, home: Home) -> None:
    nearest = next(folder for folder in (home.root, *home.root.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        fix = "Make it a folder that this user may write to, or choose another with --home."
        report.fault(f"Cannot write to the home {home.root}.", fix)
    elif (free := shutil.disk_usage(nearest).free) < _LITTLE_SPACE:
        report.warn(f"The home's disk has only {free / 2**20:.0f} MiB free.", "Free some space.")
    else:
        report.ok(f"The home can be written to, and has {free / 2**30:.1f} GiB free.")
    for path in (*env_files(home), home.root / "codex-auth.json"):
        if sys.platform != "win32" and os.path.isfile(path) and path.stat().st_mode & 0o044:  # noqa: PTH113
            report.warn(f"Other users may read the secrets in {path}.", f"Run: chmod 600 {path}")
    for finding, fix in _damaged_databases(home.root):
        report.fault(finding, fix)
    for folder in _servers(home):
        with report.checking(f"the data of {(name := _name(folder))}"):
            faults = list(chain(_damaged_databases(folder), _unreadable_files(folder / "workspace")))
            for finding, fix in faults:
                report.fault(f"{name}: {finding}", fix)
            if not faults:
                report.ok(f"{name}: its databases are whole, and its persona and notes can be read.")


def _servers(home: Home) -> list[Path]:
    return sorted(folder for folder in home.root.glob("guilds/*") if folder.is_dir())


def _name(folder: Path) -> str:
    return f"{name} ({folder.name})" if (name := read_names(folder).name) else folder.name


def _damaged_databases(folder: Path) -> Iterator[tuple[str, str]]:
    for path in sorted(folder.glob("*.sqlite3")):
        if path.name != _REBUILT and (damage := damage_in(path)):
            fix = "Stop the bot, and restore the file from a backup. Moving it away loses what it recorded."
            yield f"{path} is damaged ({damage}).", fix


def _unreadable_files(workspace: Path) -> Iterator[tuple[str, str]]:
    shelves = Shelves(workspace)
    for path in shelves.walk():
        if not os.access(workspace / path, os.R_OK | (os.W_OK if path.endswith(".jsonl") else 0)):
            yield f"This user may not use {workspace / path}.", "Mend its owner or permissions."
        elif page_at(path):
            try:
                _text(shelves, path)
            except Declined as fault:
                yield f"{workspace / path} is ignored.", str(fault)


def _text(shelves: Shelves, path: str) -> str | None:
    if (found := shelves.locate(path)).is_file() and found.stat().st_size > MAX_BYTES:
        raise Declined(f"{path} is over 1 MiB. Shorten it.")
    return shelves.read_text(path)
