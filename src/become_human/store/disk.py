"""Whether the home can be written to. A failure is told once, and so is the recovery."""

import asyncio
import tempfile
from pathlib import Path

import structlog

log = structlog.get_logger()

_PROBE = bytes(256 * 1024)  # Enough that a disk which takes it has room for a while.


class Disk:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._told: set[str] = set()
        self._mended = asyncio.Event()

    @property
    def works(self) -> bool:
        return not self._told

    def failed(self, error: OSError) -> None:
        self._mended.clear()
        if (cause := error.strerror or str(error)) not in self._told and len(self._told) < 20:
            self._told.add(cause)
            log.error(
                "Cannot write to the home. Free some space, or mend its permissions: the bot will catch up.",
                path=str(error.filename or self._folder),
                cause=cause,
            )

    async def wait_out(self, error: OSError) -> None:
        """Returns once a check has found the home writable again."""
        self.failed(error)
        await self._mended.wait()

    async def takes_writes(self) -> bool:
        try:
            await asyncio.to_thread(self._probe)
        except OSError:
            return False
        return True

    async def check(self) -> bool:
        if not await self.takes_writes():
            return False
        self._told.clear()
        self._mended.set()
        log.info("The home can be written to again")
        return True

    def _probe(self) -> None:
        with tempfile.TemporaryFile(dir=self._folder) as file:
            file.write(_PROBE)
