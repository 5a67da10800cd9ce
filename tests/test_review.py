import http.client
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from studies import NASTY, questionnaire, trained_study

import whyso
from whyso.app.review.session import Session
from whyso.refine.model_file import read_skops

QUIET = (
    "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
)


@pytest.fixture
def serve():
    """Starts ``whyso review`` on the folder s, and gives its process and address."""
    servers = []

    def start():
        source = {"PYTHONPATH": str(Path(whyso.__file__).parents[1])}
        command = [sys.executable, "-m", "whyso", "review", "s"]
        servers.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | source))
        return servers[-1], next(line.strip() for line in servers[-1].stdout if "http://" in line)

    yield start
    for server in servers:
        server.kill()
        server.communicate()


@pytest.fixture
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    playwright.expect.set_options(timeout=60_000)
    with playwright.sync_playwright() as driver:
        context = driver.chromium.launch(executable_path=path, args=QUIET.split()).new_context()
        errors = []
        context.on("weberror", lambda event: errors.append(event.error))
        yield context, playwright.expect
        assert not errors


def test_the_whole_loop_by_keyboard_in_two_tabs(serve, browser):
    context, expect = browser
    whyso.Study.create("s", questionnaire(), "risk", model="linear").describe({"calm": NASTY})
    server, address = serve()
    page, other = context.new_page(), context.new_page()
    page.goto(address)
    other.goto(address + "#history")

    def press(selector):
        page.locator(selector).press("Enter")

    press("#all-1")
    expect(page.locator("#toast")).to_contain_text("Expectation saved: 6 features")
    press("#tab-findings")
    expect(page.locator(".item")).to_have_count(3)
    expect(page.locator("#heading")).to_have_text(NASTY)
    expect(page.locator(".curves svg")).to_have_count(2)
    page.locator("#note").fill("keyed backwards, or harder")  # its letters are no shortcuts here
    press("#remove")
    expect(page.locator("#heading")).to_have_text("sleep")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#heading")).to_have_text("sex")
    page.keyboard.press("r")
    expect(page.locator(".item")).to_have_count(1)
    page.keyboard.press("u")
    expect(page.locator(".item")).to_have_count(2)
    expect(page.locator("#heading")).to_have_text("sex")
    page.keyboard.press("h")
    expect(page.locator("#heading")).to_have_text("sleep")

    expect(other.locator("#log")).to_contain_text("keyed backwards")
    other.click("#tab-findings")
    other.get_by_role("button", name="↓ Lower").click()
    expect(page.locator("#view")).to_contain_text("Every finding has its decision")
    press("#next")
    expect(page.locator("progress")).to_be_visible()
    expect(page.locator("#view")).to_contain_text("No finding awaits a decision")
    press("#tab-heatmaps")
    expect(page.locator(".heat canvas")).to_have_count(6)
    press("#tab-model")
    expect(page.locator(".confusion td")).to_have_count(10)
    press("#tab-history")
    press("#finish")
    press("#really")
    expect(other.locator("#top")).to_contain_text("Finished")
    expect(page.locator("#view")).to_contain_text("held-out rows")
    for name in ("report", "model", "findings"):
        with page.expect_download() as download:
            press(f"#get-{name}")
        download.value.save_as(download.value.suggested_filename)
    assert "keyed backwards" in Path("report.html").read_text()
    assert "calm" not in read_skops(Path("model.skops"), []).feature_names_in_
    assert page.title() == "risk: whyso review"

    server.kill()
    expect(page.locator("#banners")).to_contain_text("whyso is not running")
    decisions = whyso.Study("s").history.decisions.iloc[6:]
    assert decisions[["feature", "action"]].to_numpy().tolist() == [
        ["calm", "remove"],
        ["sex", "constrain"],
        ["sleep", "expect"],
    ]


def test_only_the_page_at_the_printed_address_is_answered(serve):
    trained_study()
    server, address = serve()
    address = urlsplit(address)
    own, decision = f"http://{address.netloc}", '{"features": [2], "decision": "remove", "note": ""}'

    def status(path, body=None, **headers):
        connection = http.client.HTTPConnection(address.hostname, address.port)
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection.getresponse().status

    assert address.hostname == "127.0.0.1"
    assert status(address.path) == status(address.path + "api/state") == 200
    for path in ("/", "/api/state", "/wrong/api/state", address.path[:-2] + "/report.html"):
        assert status(path) == 403
    assert status(address.path, Host=f"example.org:{address.port}") == 403
    assert status(address.path + "study.json") == 404
    decide = address.path + "api/decide"
    for origin in (
        {},
        {"Origin": "http://example.org"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
    ):
        assert status(decide, decision, **origin) == 403
    for body in ("", "[]", decision.replace("2", "99"), decision.replace("remove", "burn")):
        assert status(decide, body, Origin=own) == 400
    assert not whyso.Study("s").outdated
    assert status(decide, decision, Origin=own) == 200
    assert whyso.Study("s").outdated
    server.send_signal(signal.SIGINT)
    assert server.wait(20) in (0, 130)


def test_the_page_gives_two_categories_the_direction_that_it_shows():
    study = trained_study()
    sex = study.records.features.index("sex")
    for direction in (-1, 1):
        Session(study).act("expect", {"features": [sex], "direction": direction, "note": ""})
        assert study.findings.at["sex", "expected"] == direction
    study.expect("sex", "female")
    assert study.findings.at["sex", "expected"] == -1
