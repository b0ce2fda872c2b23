"""Hub ids, against a small hub of our own on loopback."""

import contextlib
import hashlib
import http.server
import json
import re
import threading
import traceback
import urllib.parse

import huggingface_hub
import pytest
from huggingface_hub import constants, errors

from kerastok import formats
from kerastok.errors import TokenizerError
from tests.formats import documents, running

TOKEN = "hf_notARealSecret"
FILES = {
    "main": {
        "tokenizer.json": documents.encoded(documents.document()),
        "tokenizer_config.json": b'{"pad_token": "</s>", "added_tokens_decoder": {}}',
        "vocab.txt": b"[UNK]\nunused\n",
    },
    "old": {"vocab.txt": b"[UNK]\ntea\n", "config.json": b'{"model_type": "bert"}'},
    "legacy": {
        "tokenizer.json": documents.encoded(documents.document()),
        "tokenizer_config.json": b"{}",
        "added_tokens.json": b'{"<x>": 900}',
        "additional_chat_templates/rag.jinja": b"rag",
    },
    "nested": {"model_index.json": b"{}", "text/vocab.txt": b"[UNK]\ncup\ntea\n"},
    "weights": {"config.json": b"{}"},
}
COMMITS = {name: hashlib.sha1(name.encode()).hexdigest() for name in FILES}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_HEAD(self):
        path = urllib.parse.urlsplit(self.path).path
        match = re.fullmatch(r"(?:/api/models)?/org/(\w+)(?:/(\w+)/(\w+)(?:/(.*))?)?", path)
        if self.server.status or not match:
            return self.answer(self.server.status or 404)
        model, action, revision, name = match.groups()
        signed_in = self.headers["Authorization"] == f"Bearer {TOKEN}"
        if self.server.is_mirror and model != "tea":
            return self.answer(404)
        if model not in ("tea", "gated"):
            echo = {"X-Error-Message": str(self.headers["Authorization"])}
            return self.answer(401, {"X-Error-Code": "RepoNotFound"} | echo)
        branches = {commit: branch for branch, commit in COMMITS.items()} | self.server.branches
        branch = branches.get(revision or "main")
        if branch is None:
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        self.server.branches |= self.server.moves
        if action == "tree":
            entry = {"type": "file", "oid": "0" * 40}
            tree = [entry | {"path": path, "size": len(b)} for path, b in FILES[branch].items()]
            return self.answer(200, body=json.dumps(tree).encode())
        if action != "resolve":
            info = {"id": f"org/{model}", "sha": COMMITS[branch]}
            return self.answer(200, body=json.dumps(info).encode())
        self.server.asked.append((self.command, name))
        if model == "gated" and not signed_in:
            return self.answer(403, {"X-Error-Code": "GatedRepo"})
        commit, body = {"X-Repo-Commit": COMMITS[branch]}, FILES[branch].get(name)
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
    status = None  # the answer to every request, if any

    def verify_request(self, request, address):
        self.connections += 1
        return not self.is_down


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub(("127.0.0.1", 0), Handler) as server:
        server.asked, server.connections = [], 0
        server.branches, server.moves = {name: name for name in FILES}, {}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        path = "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", endpoint + path)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(huggingface_hub.hf_api.api, "endpoint", endpoint)
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def test_only_the_needed_files_are_fetched(hub, tmp_path):
    assert formats.read("org/tea", cache_dir=tmp_path / "mine").pad_token_id == 2
    fetched = [name for command, name in hub.asked if command == "GET"]
    assert sorted(fetched) == ["tokenizer.json", "tokenizer_config.json"]
    path = formats.tokenizer_json_path("org/tea", cache_dir=tmp_path / "mine")
    assert path.is_relative_to(tmp_path / "mine")


@pytest.mark.parametrize("is_mirror", [False, True])
def test_revision_without_a_tokenizer_json(hub, is_mirror):
    hub.is_mirror = is_mirror
    assert running.ids_of(formats.read("org/tea", revision="old"), "Tea") == [[4, 1, 2]]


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
    with pytest.raises(TokenizerError, match="org/tea holds no tokenizer"):
        formats.read("org/tea", revision="weights")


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


@pytest.mark.parametrize("status", [None, 429, 503])
def test_the_cache_serves_at_once_while_the_hub_is_down_or_busy(hub, status):
    revisions = ["main", "old", "legacy"]
    online = [formats.read("org/tea", revision=revision) for revision in revisions]
    hub.is_down, hub.status, hub.connections = not status, status, 0
    assert [formats.read("org/tea", revision=revision) for revision in revisions] == online
    assert hub.connections == len(revisions)


def test_without_network_a_whole_snapshot_serves(hub):
    folder = huggingface_hub.snapshot_download("org/tea", revision="old")
    hub.is_down = True
    assert formats.read("org/tea", revision="old") == formats.read(folder)


def test_without_network_an_unseen_file_is_not_taken_as_absent(hub):
    def fetch(*names):
        hub.is_down = False
        for name in names:
            with contextlib.suppress(errors.EntryNotFoundError):
                huggingface_hub.hf_hub_download("org/tea", name, revision="legacy")
        hub.is_down = True

    fetch("tokenizer.json")
    names = "tokenizer_config.json config.json special_tokens_map.json added_tokens.json"
    for name in [*names.split(), "chat_template.jinja"]:
        with pytest.raises(ConnectionError, match=f"whether 'org/tea' has a {name}"):
            formats.read("org/tea", revision="legacy")
        fetch(name)
    assert formats.read("org/tea", revision="legacy").added_tokens[-1].text == "<x>"


def test_without_network_a_snapshot_that_lacks_a_file_is_refused(hub):
    huggingface_hub.snapshot_download("org/tea", revision="legacy", ignore_patterns="added_*")
    hub.is_down = True
    hub.connections = 0
    with pytest.raises(ConnectionError, match="not in the cache"):
        formats.read("org/tea", revision="legacy")
    assert hub.connections <= 2


def test_files_come_from_one_commit(hub):
    hub.moves = {"legacy": "main"}
    definition = formats.read("org/tea", revision="legacy")
    assert (definition.added_tokens[-1].text, definition.pad_token_id) == ("<x>", 0)
    assert definition.chat_templates == (("rag", "rag"),)
    assert formats.read("org/tea", revision="legacy").pad_token_id == 2


def test_subfolder(hub):
    with pytest.raises(TokenizerError, match="Pass subfolder='text'"):
        formats.read("org/tea", revision="nested")
    definition = formats.read("org/tea", revision="nested", subfolder="text")
    assert running.ids_of(definition, "tea") == [[2]]
    with pytest.raises(FileNotFoundError, match="no subfolder 'txet'"):
        formats.read("org/tea", revision="nested", subfolder="txet")
    with pytest.raises(FileNotFoundError, match="pass the rest as `subfolder`"):
        formats.read("org/tea/text")


def test_loading_prints_nothing(hub, capfd):
    formats.read("org/tea")
    capfd.readouterr()
    formats.read("org/tea")
    assert capfd.readouterr() == ("", "")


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
