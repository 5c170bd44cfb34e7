"""The explorer and the saved pages, in Chromium. Set POLYRL_SCREENSHOTS to a directory to keep the screenshots."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import pytest
import sympy
from playwright.sync_api import expect, sync_playwright

import polyrl
from polyrl.boards.board import make_board

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP_INJECTION = '</script><img src=x onerror="window.injected=1">'
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1250, "height": 1100})
        page.set_default_timeout(60_000)
        yield page
        browser.close()


@pytest.fixture
def save_screenshot(tmp_path):
    "A function that saves a screenshot of a page or a locator, under a name."
    directory = Path(os.environ.get("POLYRL_SCREENSHOTS", tmp_path))
    return lambda locator, name: locator.screenshot(path=directory / f"{name}.png")


@pytest.fixture
def notebook_url(tmp_path):
    "Start a JupyterLab server, and yield the URL of a notebook that opens the explorer."
    cell = nbformat.v4.new_code_cell("import polyrl\npolyrl.explorer()")
    kernel = {"kernelspec": {"name": "python3", "display_name": "python3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "explore.ipynb")
    token = secrets.token_hex()
    runtime_directory = tmp_path / "runtime"
    environment = os.environ | {
        "JUPYTER_RUNTIME_DIR": str(runtime_directory),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTERLAB_WORKSPACES_DIR": str(tmp_path / "workspaces"),
        "JUPYTER_TOKEN": token,
    }
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--port=0",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    with subprocess.Popen([sys.executable, "-m", "jupyterlab", *options], cwd=tmp_path, env=environment) as server:
        while not any(runtime_directory.glob("jpserver-*-open.html")):
            assert server.poll() is None
            time.sleep(0.2)
        port = json.loads(next(runtime_directory.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/explore.ipynb?token={token}"
        server.terminate()


def open_html(page, path):
    "Open the HTML file at `path`. Return a list that collects the URLs of its requests, and its errors."
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", lambda error: events.append(error))
    page.set_viewport_size({"width": 800, "height": 520})
    page.goto(path.as_uri())
    return events


def click_node(page, node_index):
    "Click the node at `node_index` in the graph of `page`."
    position = page.evaluate("node => network.canvasToDOM(network.getPosition(node))", node_index)
    page.locator("canvas").click(position=position)


def test_a_circuit_page_makes_no_request_and_escapes_names(page, tmp_path):
    circuit = polyrl.solve({MARKUP_INJECTION: sympy.Symbol(MARKUP_INJECTION + "x") ** 2 + 1}).circuit
    path = tmp_path / "circuit.html"
    polyrl.save_html(circuit, path)
    events = open_html(page, path)
    click_node(page, circuit.outputs[0])
    expect(page.locator("#about")).to_contain_text(f"{MARKUP_INJECTION}x^2 + 1")
    assert MARKUP_INJECTION in page.title()
    assert page.evaluate("window.injected") is None
    assert events == [path.as_uri()]


def test_a_click_describes_the_node(page, tmp_path, save_screenshot):
    board = make_board(3)
    path = tmp_path / "page.html"
    polyrl.save_html(board, path)
    events = open_html(page, path)
    click_node(page, board.format_polynomials().index("2*x^2"))
    expect(page.locator("#about")).to_contain_text("2 shortest")
    assert events == [path.as_uri()]

    circuit = polyrl.solve("(a*d - b*c)^2 + 3*(a*d - b*c) - a").circuit
    polyrl.save_html(circuit, path)
    page.reload()
    click_node(page, [node[0] for node in circuit.nodes].index("-"))
    expect(page.locator("#about")).to_contain_text("b*c")
    save_screenshot(page, "page")


def test_the_explorer_in_jupyterlab(page, notebook_url, save_screenshot):
    page.goto(notebook_url)
    expect(page.get_by_text("| Idle")).to_be_visible()
    page.locator(".jp-Cell .cm-content").first.click()
    page.keyboard.press("Control+Enter")
    explorer = page.locator(".jupyter-widget-tab")

    def click_button(label):
        explorer.get_by_role("button", name=label, exact=True).click()

    def wait_until_idle():
        expect(explorer.get_by_text("working…")).to_have_count(0)

    def wait_for_text(text):
        expect(explorer.get_by_text(text).filter(visible=True)).to_be_visible()
        wait_until_idle()

    wait_for_text("5 gates (proven optimal)")
    explorer.get_by_label("code", exact=True).select_option("c")
    wait_for_text("double f(double x")
    save_screenshot(explorer, "explorer-circuit")
    explorer.locator("textarea").fill(MARKUP_INJECTION)
    click_button("Solve")
    expect(explorer.locator("pre").filter(has_text="</script><img src=x")).to_be_visible()
    assert page.evaluate("window.injected") is None
    assert not explorer.locator("pre img").count()

    explorer.get_by_role("tab", name="Split game").click()
    click_button("Start")
    wait_for_text("Gates so far: 0")
    save_screenshot(explorer, "explorer-split")
    explorer.get_by_placeholder("or type any g").fill("x*z + y*z")
    click_button("Play")
    expect(explorer.locator("pre").filter(has_text="z*(x + y)")).to_be_visible()  # the action list has this text too
    click_button("Undo")
    wait_for_text("Gates so far: 0")

    explorer.get_by_role("tab", name="Gate game").click()
    click_button("Start")
    for gate_count in range(5):
        wait_for_text(f"Gates so far: {gate_count}")
        if gate_count == 1:
            save_screenshot(explorer, "explorer-gate")
        click_button("Play")
    wait_for_text("Won, with a circuit of 5 gates")

    explorer.get_by_role("tab", name="ARC").click()
    click_button("Train")
    board = explorer.locator("img").filter(visible=True)
    expect(board).to_be_visible()
    blank_screenshot = board.screenshot()
    readout = explorer.locator(".widget-readout").filter(visible=True)
    for move in range(1, 26):
        click_button("Next")
        expect(readout).to_have_text(str(move))
    wait_until_idle()
    assert board.screenshot() != blank_screenshot
    save_screenshot(explorer, "explorer-arc")
