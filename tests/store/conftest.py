"""An archive in an empty folder."""

from contextlib import closing

import pytest

from become_human.store.archive import Archive


@pytest.fixture
def archive(tmp_path):
    with closing(Archive(tmp_path, "1")) as opened:
        yield opened
