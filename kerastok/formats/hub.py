"""A model on the Hugging Face hub as a folder, whose files are fetched when they are asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import huggingface_hub as hub
from huggingface_hub import constants, errors

from kerastok.formats import files

T = TypeVar("T")

# Either of these can change the ids, so not knowing of it is not the same as its absence.
_DECISIVE = ("tokenizer.json", "tokenizer_config.json")
_NOT_ABOUT_ONE_FILE = (errors.RepositoryNotFoundError, errors.RevisionNotFoundError)
_BUSY = (429, 500, 502, 503, 504)


class HubFolder:
    def __init__(
        self,
        name: str,
        revision: str | None,
        token: str | bool | None,
        cache_dir: files.FilePath | None,
        subfolder: str = "",
    ) -> None:
        self._prefix = f"{subfolder}/" if subfolder else ""
        self.name = name
        self._revision = revision
        self._token = token
        self._cache_dir = None if cache_dir is None else Path(cache_dir).expanduser()
        self._failure = self._probe()

    def find(self, name: str) -> Path | None:
        name = self._prefix + name
        if self._failure is None:
            path = self._ask(
                lambda: hub.hf_hub_download(
                    self.name,
                    name,
                    revision=self._revision,
                    token=self._token,
                    cache_dir=self._cache_dir,
                )
            )
            return None if path is None else Path(path)
        cached = hub.try_to_load_from_cache(self.name, name, self._cache_dir, self._revision)
        if cached is None and name in _DECISIVE:
            raise type(self._failure)(f"{self._failure} Its {name} is not in the cache either.")
        return Path(cached) if isinstance(cached, str) else None

    def extra_templates(self) -> list[Path]:
        return []

    def other_files(self) -> list[Path]:
        if not any(map(self.find, ("config.json", "tokenizer_config.json"))):
            raise self._no_such_model()
        return []

    def _probe(self) -> OSError | None:
        """Asks once whether the hub serves this model. A download would retry for half a minute."""

        def ask() -> None:
            url = hub.hf_hub_url(self.name, "tokenizer.json", revision=self._revision)
            try:
                hub.get_hf_file_metadata(url, self._token, timeout=constants.HF_HUB_ETAG_TIMEOUT)
            except errors.HfHubHTTPError as error:
                if _status(error) not in _BUSY:
                    raise

        try:
            self._ask(ask)
        except OSError as failure:
            return failure
        return None

    def _ask(self, request: Callable[[], T]) -> T | None:
        """Gives None for a file that the model lacks."""
        try:
            return request()
        except Exception as error:  # the hub's HTTP library, and so its errors, differ by version
            wraps_cause = isinstance(error, errors.LocalEntryNotFoundError)
            cause = (error.__cause__ if wraps_cause else None) or error
            # A mirror's 404 doesn't say what is missing.
            if _status(cause) == 404 and not isinstance(cause, _NOT_ABOUT_ONE_FILE):
                return None
            failure = self._explain(cause)
        # Raised out here, so that it has no link to the request, whose headers hold the token.
        raise failure

    def _no_such_model(self) -> OSError:
        revision = f" at the revision {self._revision!r}" if self._revision else ""
        return FileNotFoundError(
            f"{self.name!r} is no file or folder here, and the hub offers no such model{revision}. "
            "Check the spelling; a private model needs a valid `token`."
        )

    def _explain(self, error: BaseException) -> OSError:
        not_local = f"{self.name!r} is no file or folder here, and"
        if isinstance(error, errors.GatedRepoError):
            return PermissionError(
                f"The hub's model {self.name!r} is gated. Accept its terms on its page, and pass "
                "a `token` of that account."
            )
        if isinstance(error, errors.RevisionNotFoundError):
            return FileNotFoundError(
                f"The hub's model {self.name!r} has no revision {self._revision!r}."
            )
        if isinstance(error, errors.HFValidationError) or _status(error) in (401, 403, 404):
            return self._no_such_model()
        if isinstance(error, errors.OfflineModeIsEnabled):
            return ConnectionError(f"{not_local} HF_HUB_OFFLINE keeps kerastok from the hub.")
        if isinstance(error, OSError) and error.filename:
            return OSError(f"Can't keep {self.name!r} in the cache: {error}.")
        # Only the kind of error is told: its text can quote the token, in any escaping.
        cause = f"HTTP {_status(error)}" if _status(error) else type(error).__name__
        return ConnectionError(
            f"{not_local} the hub can't be reached ({cause}). Check the network, any proxy and "
            "any token, or give the path of a local copy."
        )


def _status(error: BaseException) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)
