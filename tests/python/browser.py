"""The web page in headless Chromium, used as a person would."""

import shutil

from playwright.sync_api import Page, expect, sync_playwright
from scratch import aelf, prompt

MARKUP = '<script>document.title = "run"</script><img src=x onerror="alert(1)"> <b>Bold</b> tags'
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


def sees_a_live_injection(page: Page) -> None:
    expect(page.get_by_text("No prompts yet")).to_be_visible()
    aelf("add", "factual", "Customers are refunded within five business days.")
    prompt("When are customers refunded?")
    card = page.get_by_role("article").filter(has_text="When are customers refunded?")
    expect(card).to_contain_text("five business days")
    expect(card).to_contain_text("alike in meaning")


def searches_edits_and_locks_by_keyboard(page: Page) -> None:
    aelf("add", "factual", MARKUP)
    page.get_by_role("link", name="Memories").press("Enter")
    rows, dialog = page.locator("main .memory"), page.get_by_role("dialog")
    expect(rows.first).to_contain_text(MARKUP)
    assert page.locator("main b, main img, main script").count() == 0
    page.keyboard.press("/")
    page.keyboard.type("money back for buyers")
    expect(rows.first).to_contain_text("refunded")
    rows.first.press("Enter")
    dialog.get_by_role("button", name="Edit").press("Enter")
    dialog.get_by_label("Text").fill("Customers are refunded within two days.")
    dialog.get_by_role("button", name="Save").press("Enter")
    expect(dialog).to_contain_text("Was: Customers are refunded within five")
    dialog.get_by_role("button", name="Useful").press("Enter")
    expect(dialog.locator("dl")).to_contain_text("80%")
    dialog.get_by_role("button", name="Lock").press("Enter")
    expect(dialog.get_by_role("button", name="Unlock")).to_be_visible()
    assert [one["text"] for one in aelf("locked")] == ["Customers are refunded within two days."]
    page.keyboard.press("Escape")


def resolves_a_conflict_and_undoes_a_dream(page: Page) -> None:
    for text in ("The cache is cleared on Mondays", "Cache is cleared on Mondays"):
        aelf("add", "factual", text)
    for port in (5432, 6543):
        aelf("add", "factual", f"The staging database port is {port}.")
    assert aelf("dream")["counts"]["merged"] == 1
    page.get_by_role("link", name="Review").click()
    page.get_by_role("button", name="Keep the newer").click()
    expect(page.get_by_text("No conflicts")).to_be_visible()
    page.get_by_role("button", name="Undo this dream").click()
    expect(page.get_by_text("undone", exact=True)).to_be_visible()
    live = " ".join(one["text"] for one in aelf("list"))
    assert live.count("Mondays") == 2 and "6543" in live and "5432" not in live, live


def follows_the_graph_and_reads_the_plots(page: Page) -> None:
    aelf("graph", "rel", "<b>Shop</b>", "uses", "Redis")
    page.get_by_role("link", name="Graph").click()
    page.get_by_role("list", name="Entities").get_by_text("Redis").click()
    expect(page.get_by_role("group", name="The graph")).to_contain_text("<b>Shop</b>")
    page.get_by_role("link", name="Health").click()
    expect(page.locator("main svg.chart")).to_have_count(4)
    expect(page.locator(".tiles strong").first).to_have_text("1")


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
    page, address, faults = chromium.new_page(), aelf("ui")["url"], []
    expect.set_options(timeout=30_000)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda sent: sent.url.startswith(address) or faults.append(sent.url))
    page.goto(address)
    sees_a_live_injection(page)
    searches_edits_and_locks_by_keyboard(page)
    resolves_a_conflict_and_undoes_a_dream(page)
    follows_the_graph_and_reads_the_plots(page)
    assert page.title() == "Health · aelf" and not faults, faults
