"""What is held on a member or a server, for an export. It blocks, and needs no index."""

import json
from contextlib import closing, suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from become_human.core.errors import Declined
from become_human.core.events import Deleted, Edited, Message, Posted
from become_human.core.ports import Clock
from become_human.memory.notebook import Notebook
from become_human.memory.notes import as_shown, profile_path
from become_human.store.aliases import names_of_member
from become_human.store.changes import after
from become_human.store.lines import iso, subject_of
from become_human.store.log import EVENTS, Log
from become_human.store.records import Records
from become_human.store.reminders import Agenda


def pack_server(bundle: ZipFile, folder: Path) -> None:
    """It unpacks under `guilds/` of any home. The index is left out, as it is built again."""
    with closing(Records(folder, folder.name)) as records, TemporaryDirectory() as scratch:
        if (database := records.state.database).path.exists():
            database.copy_to(copy := Path(scratch, database.path.name))
            bundle.write(copy, f"{folder.name}/{copy.name}")
    for path in sorted([*folder.glob("*.json"), *folder.glob("workspace/**/*")]):
        if path.is_file() and not path.is_symlink():
            with suppress(FileNotFoundError):  # A draft, which has since taken its place.
                bundle.write(path, path.relative_to(folder.parent))


def pack_member(bundle: ZipFile, folder: Path, member_id: str) -> None:
    """It is for the member's own eyes, so it has nobody else's words from a channel they may not read."""
    with closing(Records(folder, folder.name)) as records:
        notebook, messages = Notebook(records, Clock()), _messages(records, member_id)
        readable = {message.channel_id for message in messages}
        notes = [
            note
            for path in notebook.pages()
            for note in notebook.notes(path)
            if member_id in (*note.stamp.by, *note.stamp.about)
            if note.stamp.by == (member_id,) or note.stamp.sources <= readable
        ]
        held = {
            "names": sorted(names_of_member(records.workspace.root / "users" / member_id)),
            "profile": as_shown(records.workspace.read(profile_path(member_id)), lambda _: False),
            "notes": [{"text": note.text, **asdict(note.stamp)} for note in notes],
            "reminders": [asdict(each) for each in Agenda(records.state.database).of_member(member_id)],
            "messages": [_told(message) for message in messages],
        }
        if any(held.values()):
            bundle.writestr(f"{folder.name}/member.json", json.dumps(held, ensure_ascii=False, indent=2))
        for origin in records.origins.all():
            with suppress(Declined):
                if origin.member_id == member_id and (data := records.shelves.read(origin.path)) is not None:
                    bundle.writestr(f"{folder.name}/files/{origin.path}", data)


def _messages(records: Records, member_id: str) -> list[Message]:
    log = Log(records.folder / EVENTS)
    theirs: dict[str, Message] = {}
    deleted = set()
    for line in log.lines(0, log.extent().size):
        if isinstance(event := line.event, Deleted):
            deleted.add(event.message_id)
        elif isinstance(event, Posted | Edited):
            message = after(theirs.get(subject_of(event)), event)
            if message and message.author.id == member_id:
                theirs[message.id] = message
    return [message for message in theirs.values() if message.id not in deleted]


def _told(message: Message) -> dict[str, object]:
    return {
        "id": message.id,
        "channel_id": message.channel_id,
        "time": iso(message.at),
        "text": message.text,
        "attachments": [file.filename for file in message.attachments],
    }
