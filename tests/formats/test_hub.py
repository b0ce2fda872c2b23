"""Hub ids, against a small hub of our own on loopback."""

import hashlib
import http.server
import threading
import traceback

import pytest
from huggingface_hub import constants

from kerastok import formats
from kerastok.errors import TokenizerError
from tests.formats import documents, running

TOKEN = "hf_notARealSecret"
COMMITS = {"main": "a" * 40, "old": "b" * 40}
FILES = {
    "main": {
        "tokenizer.json": documents.encoded(documents.document()),
        "tokenizer_config.json": b'{"pad_token": "</s>", "added_tokens_decoder": {}}',
        "vocab.txt": b"[UNK]\nunused\n",
    },
    "old": {"vocab.txt": b"[UNK]\ntea\n"},
}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        if "/resolve/" not in self.path:
            return self.answer(404)
        _, _, model, _, revision, name = self.path.split("/")
        self.server.asked.append((self.command, name))
        signed_in = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if self.server.is_mirror and (model != "tea" or name not in FILES[revision]):
            return self.answer(404)
        if model == "gated" and not signed_in:
            return self.answer(403, {"X-Error-Code": "GatedRepo"})
        if model not in ("tea", "gated", "weights"):
            echo = {"X-Error-Message": str(self.headers["Authorization"])}
            return self.answer(401, {"X-Error-Code": "RepoNotFound"} | echo)
        if revision not in FILES:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        commit = {"X-Repo-Commit": COMMITS[revision]}
        body = ({"config.json": b"{}"} if model == "weights" else FILES[revision]).get(name)
        if body is None:
            return self.answer(404, commit | {"X-Error-Code": "EntryNotFound"})
        return self.answer(200, commit | {"ETag": hashlib.sha1(body).hexdigest()}, body)

    do_GET = do_HEAD

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in (dict(headers) | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Hub(http.server.ThreadingHTTPServer):
    is_mirror = False
    is_down = False

    def verify_request(self, request, address):
        self.connections += 1
        return not self.is_down


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub(("127.0.0.1", 0), Handler) as server:
        server.asked, server.connections = [], 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        path = "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + path)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def test_only_the_needed_files_are_fetched(hub, tmp_path):
    assert formats.read("org/tea", cache_dir=tmp_path / "mine").pad_token_id == 2
    fetched = [name for command, name in hub.asked if command == "GET"]
    assert fetched == ["tokenizer.json", "tokenizer_config.json"]
    path = formats.tokenizer_json_path("org/tea", cache_dir=tmp_path / "mine")
    assert path.is_relative_to(tmp_path / "mine")


@pytest.mark.parametrize("is_mirror", [False, True])
def test_revision_without_a_tokenizer_json(hub, is_mirror):
    hub.is_mirror = is_mirror
    assert running.ids_of(formats.read("org/tea", revision="old"), "tea") == [[1]]


def test_token_opens_a_gated_model(hub):
    with pytest.raises(PermissionError, match=r"gated.*`token`"):
        formats.read("org/gated")
    assert formats.read("org/gated", token=TOKEN) == formats.read("org/tea")


@pytest.mark.parametrize("is_mirror", [False, True])
def test_unknown_model(hub, is_mirror):
    hub.is_mirror = is_mirror
    with pytest.raises(FileNotFoundError, match=r"'org/taa' is no file or folder.*no such model"):
        formats.read("org/taa")


def test_unknown_revision_and_model_without_a_tokenizer(hub):
    with pytest.raises(FileNotFoundError, match="no revision 'v9'"):
        formats.read("org/tea", revision="v9")
    with pytest.raises(TokenizerError, match="org/weights holds no tokenizer"):
        formats.read("org/weights")


@pytest.mark.parametrize("token", [TOKEN, TOKEN + "\n", TOKEN + "é"])
def test_token_is_in_no_message(hub, token, caplog, capsys):
    with pytest.raises(OSError, match="token") as error:
        formats.read("org/private", token=token)
    assert error.value.__context__ is None
    told = "".join([*traceback.format_exception(error.value), caplog.text, *capsys.readouterr()])
    assert TOKEN not in told


def test_without_network_an_uncached_id_fails_at_the_first_try(hub):
    hub.is_down = True
    with pytest.raises(ConnectionError, match=r"can't be reached.*not in the cache"):
        formats.read("org/tea")
    assert hub.connections == 1


def test_without_network_the_cache_serves(hub):
    online = [formats.read("org/tea", revision=revision) for revision in FILES]
    hub.is_down = True
    assert [formats.read("org/tea", revision=revision) for revision in FILES] == online


def test_without_network_an_unseen_config_is_not_taken_as_absent(hub):
    formats.tokenizer_json_path("org/tea")
    hub.is_down = True
    with pytest.raises(ConnectionError, match=r"tokenizer_config\.json is not in the cache"):
        formats.read("org/tea")


def test_offline_mode_is_named(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(ConnectionError, match="HF_HUB_OFFLINE"):
        formats.read("org/tea")
    assert hub.connections == 0


@pytest.mark.parametrize(
    "source",
    ["tokeniser.json", "a/vocab.txt", "./tea", "/tea", "a/b/c", "my tea", "org/tea", "tea/", "~/-"],
)
def test_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, source):
    (tmp_path / "org").mkdir()
    with pytest.raises(FileNotFoundError, match=f"There is no file or folder '{source}'"):
        formats.read(source)
    assert hub.connections == 0
    assert formats.read("hf://org/tea").pad_token_id == 2


def test_published_model_by_its_id():
    definition = formats.read("FacebookAI/roberta-base")
    assert running.ids_of(definition, "this must be the place") == [[0, 9226, 531, 28, 5, 317, 2]]
