import functools
import http.server
import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
import tokenizers

import kerastok
from tests.data import ROOT, hub_file
from tests.export.device import VOCABULARY

pytestmark = pytest.mark.thorough

WEB = ROOT / "examples" / "web"
MARKUP = '<img src=x onerror="document.title=1"> &amp; </span>'
WIDE = "\ufeffお茶 🍵 é"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def reference():
    return tokenizers.Tokenizer.from_file(str(hub_file("openai-community/gpt2")))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """What the page showed at first and after each step, by the step's name."""
    chromium = next(
        filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
    )
    if not (chromium and shutil.which("node")):
        pytest.skip("needs chromium and node on PATH")
    if not (WEB / "node_modules" / "playwright-core").exists():
        pytest.skip("needs the page's packages: run npm ci in examples/web")

    site = tmp_path_factory.mktemp("site")
    for file in WEB.iterdir():
        if file.suffix != ".tflite":
            (site / file.name).symlink_to(file)
    bert = kerastok.BertTokenizer(VOCABULARY)
    offsets = ["tokenize_with_offsets"]
    gpt2 = kerastok.load("openai-community/gpt2")
    kerastok.export_tflite(gpt2, site / "tokenizer.tflite", 256, signatures=[*offsets, "tokenize"])
    kerastok.export_tflite(bert, site / "bert.tflite", 64, signatures=offsets)
    kerastok.export_tflite(bert, site / "dynamic.tflite", signatures=offsets)
    (site / "other.tflite").write_text("not a model")
    steps = {
        "filled": {"fill": "Hello, worl"},
        "typed": {"press": "d"},
        "markup": {"fill": MARKUP},
        "wide": {"fill": WIDE},
        "too long": {"fill": "é" * 129},
        "empty": {"fill": ""},
        "other file": {"file": str(site / "other.tflite")},
        "dynamic file": {"file": str(site / "dynamic.tflite")},
        "bert file": {"file": str(site / "bert.tflite")},
        "bert": {"fill": "teas  cup"},
    }
    example = re.search(r"```js\n(.*?)```", (ROOT / "docs" / "export.md").read_text("utf-8"), re.S)

    handler = functools.partial(QuietHandler, directory=site)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        job = {
            "chromium": chromium,
            "url": f"http://127.0.0.1:{server.server_port}/",
            "screenshot": str(site / "screenshot.png"),
            "steps": list(steps.values()),
            "script": example[1] + "export default [...ids];",
        }
        driver = ["node", Path(__file__).with_name("browser.mjs")]
        done = subprocess.run(driver, input=json.dumps(job).encode(), capture_output=True)
        server.shutdown()
    assert done.returncode == 0, done.stderr.decode()
    found = json.loads(done.stdout)
    return job | found | dict(zip(["first", *steps], found["views"], strict=True))


def test_the_page_opens_with_coloured_tokens(report, reference):
    first = report["first"]
    assert first["text"].startswith("Tokenizers don't")
    assert first["ids"] == reference.encode(first["text"]).ids
    assert len(set(first["colours"][:6])) == 6
    assert report["errors"] == []


def test_tokens_follow_typing(report):
    assert report["filled"]["pieces"] == ["Hello", ",", " wor", "l"]
    assert report["typed"]["pieces"] == ["Hello", ",", " world"]
    assert report["typed"]["ids"] == [15496, 11, 995]
    assert (report["empty"]["ids"], report["empty"]["problem"]) == ([], None)


@pytest.mark.parametrize(("step", "text"), [("markup", MARKUP), ("wide", WIDE)])
def test_text_stays_text(report, reference, step, text):
    assert report[step]["text"] == "".join(report[step]["pieces"]) == text
    assert report[step]["ids"] == reference.encode(text).ids


def test_a_long_text_is_refused_not_cut(report):
    assert "has 258 bytes, and this file takes 256" in report["too long"]["problem"]
    assert report["too long"]["ids"] == []


def test_another_file_can_be_opened(report):
    assert "Can't use other.tflite" in report["other file"]["problem"]
    assert "exported with --max-bytes" in report["dynamic file"]["problem"]
    bert = report["bert"]
    assert (bert["text"], bert["pieces"]) == ("teas  cup", ["tea", "s", "cup"])
    assert bert["ids"] == [2, 5, 8, 6, 3]


def test_the_page_needs_no_other_host(report):
    assert all(url.removeprefix("blob:").startswith(report["url"]) for url in report["requests"])


def test_the_manuals_javascript_runs(report):
    assert report["script"] == [15496, 11, 995]
