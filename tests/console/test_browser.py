"""What only a real browser shows: the script, the content policy and the layout."""

import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from standins.party import GUILD, MINA

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
async def page():
    if not (chromium := next(filter(None, map(shutil.which, BROWSERS)), None)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("Chromium is not on PATH.")
    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page, faults = await browser.new_page(locale="en-US"), []
        page.on("pageerror", lambda error: faults.append(error.message))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        yield page
        await browser.close()
    assert not faults


async def test_a_chat_by_keyboard_and_a_message_that_is_kept_when_the_console_stops(party, owner, page):
    party.model.script("reply", f"soup {MARKUP}", "leek")
    await page.goto((await owner.open()).link)
    assert page.url == owner.origin + "/"
    box, rows = page.get_by_role("textbox"), page.get_by_role("article")

    await expect(box).to_be_focused()
    await page.keyboard.type("@Haru dinner?\n")
    await expect(rows.first).to_contain_text("It was called")
    await expect(rows.last).to_contain_text(MARKUP)
    await page.get_by_role("radio", name="Mina").press("ArrowRight")
    await rows.last.get_by_role("button", name="Reply").press("Enter")
    await page.keyboard.type("which?\n")
    await expect(rows.last).to_contain_text("leek")
    await expect(rows.nth(2).locator("bdi")).to_have_text(["Jun", "Haru"])

    await owner.close()
    await page.keyboard.type("still there?\n")
    await expect(page.get_by_role("alert")).to_contain_text("does not answer")
    await expect(box).to_have_value("still there?")


async def test_on_a_phone_every_page_fits_and_a_persona_can_be_saved(party, owner, page):
    await party.start()
    await party.ask("w" * 500, author=MINA)
    await page.set_viewport_size({"width": 340, "height": 640})
    await page.goto((await owner.open(beside=True)).link)

    await page.goto(f"{owner.origin}/persona?server={GUILD}")
    await page.get_by_label("Who it is").fill("Loves pears.")
    await page.keyboard.press("Control+s")
    await expect(page.get_by_role("status")).to_have_text("Saved.")
    assert (party.workspace / "SOUL.md").read_text() == "Loves pears.\n"

    for path in ("/", "/sample", "/activity", "/persona", "/persona/changes", "/usage"):
        await page.goto(f"{owner.origin}{path}?server={GUILD}")
        assert await page.evaluate("document.documentElement.scrollWidth") == 340, path
