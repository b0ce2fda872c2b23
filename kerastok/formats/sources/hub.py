"""A model on the Hugging Face hub as a folder: one commit, whose files are fetched when needed."""

import contextlib
import glob
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import huggingface_hub as hub
from huggingface_hub import errors, utils

from kerastok.formats import files
from kerastok.formats.sources.folders import Folder

T = TypeVar("T")

# Most loads need just these. config.json is among them so that a mere model is fetched too.
_FIRST = ("tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "config.json")


class _Silent(utils.tqdm):
    """The library would show a bar on every load, even one from the cache."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options | {"disable": True})


class HubFolder(Folder):
    def __init__(
        self,
        model: str,
        subfolder: str,
        revision: str | None,
        token: str | bool | None,
        cache_dir: files.FilePath | None,
    ) -> None:
        self._model, self._revision, self._token = model, revision, token
        self._cache = None if cache_dir is None else Path(cache_dir).expanduser()
        self._prefix = f"{subfolder}/" if subfolder else ""
        snapshot = self._ask(
            lambda: hub.snapshot_download(
                model,
                revision=revision,
                token=token,
                cache_dir=self._cache,
                allow_patterns=[glob.escape(self._prefix + name) for name in _FIRST],
                tqdm_class=_Silent,
            )
        )
        super().__init__(Path(snapshot, subfolder), f"{model}/{subfolder}".rstrip("/"))
        self._commit = Path(snapshot).name
        # The commit's files are unknown only without a network, in a cache filled file by file.
        self._listing: list[str] | None = None
        with contextlib.suppress(errors.CachedRepoTreeNotFoundError):
            tree = hub.get_cached_repo_tree(model, revision=self._commit, cache_dir=self._cache)
            inside = (file.path for file in tree if file.path.startswith(self._prefix))
            self._listing = sorted(path.removeprefix(self._prefix) for path in inside)
        if self._listing == [] and subfolder:
            raise FileNotFoundError(f"The hub's model {model!r} has no subfolder {subfolder!r}.")

    def find(self, name: str) -> Path | None:
        if path := super().find(name):
            return path
        file: dict[str, Any] = {
            "repo_id": self._model,
            "filename": self._prefix + name,
            "revision": self._commit,
            "cache_dir": self._cache,
        }
        if self._listing is None and hub.try_to_load_from_cache(**file) is None:
            raise ConnectionError(
                f"The hub can't be reached, and the cache doesn't tell whether {self.name!r} has "
                f"a {name}, which could change its ids. Load it once with a network, or give the "
                "path of a local copy."
            )
        if name not in (self._listing or []):
            return None
        # A download would retry for half a minute where the hub is out of reach.
        self._ask(lambda: hub.repo_info(self._model, revision=self._commit, token=self._token))
        return Path(self._ask(lambda: hub.hf_hub_download(**file, token=self._token)))

    def names(self, pattern: str) -> list[str]:
        if self._listing is None:
            return super().names(pattern)
        return [name for name in self._listing if PurePosixPath("/", name).match(f"/{pattern}")]

    def _ask(self, request: Callable[[], T]) -> T:
        try:
            return request()
        except Exception as error:  # the hub's HTTP library, and so its errors, differ by version
            wraps_cause = isinstance(error, errors.LocalEntryNotFoundError)
            failure = self._explain((error.__cause__ if wraps_cause else None) or error)
        # Raised out here, so that it has no link to the request, whose headers hold the token.
        raise failure

    def _explain(self, error: BaseException) -> OSError:
        model, status = self._model, getattr(getattr(error, "response", None), "status_code", None)
        not_local = f"{model!r} is no file or folder here, and"
        if isinstance(error, errors.GatedRepoError):
            return PermissionError(
                f"The hub's model {model!r} is gated. Accept its terms on its page, and pass "
                "a `token` of that account."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return FileNotFoundError(
                f"The hub's model {model!r} has no revision {self._revision!r}."
            )
        if isinstance(error, errors.HFValidationError) or status in (401, 403, 404):
            revision = f" at the revision {self._revision!r}" if self._revision else ""
            return FileNotFoundError(
                f"{not_local} the hub offers no such model{revision}. "
                "Check the spelling; a private model needs a valid `token`."
            )
        if isinstance(error, errors.OfflineModeIsEnabled):
            return ConnectionError(f"{not_local} HF_HUB_OFFLINE keeps kerastok from the hub.")
        if isinstance(error, OSError) and error.filename:
            return OSError(f"Can't keep {model!r} in the cache: {error}.")
        # Only the kind of error is told: its text can quote the token, in any escaping.
        cause = f"HTTP {status}" if status else type(error).__name__
        return ConnectionError(
            f"{not_local} the hub can't be reached ({cause}), and its files are not in the cache. "
            "Check the network, any proxy and any token, or give the path of a local copy."
        )
