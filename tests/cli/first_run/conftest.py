import json

import pytest


@pytest.fixture
def home(tmp_path, discord):
    """It holds nothing but the address of the stand-in Discord."""
    (home := tmp_path / "home").mkdir()
    (home / "config.json").write_text(json.dumps({"discord": {"apiBaseURL": discord.api_url}}))
    return home
