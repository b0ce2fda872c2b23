"""The progress bar."""

import contextlib
import sys
import threading

from tqdm import tqdm


class Progress:
    """Shows input bytes, tokens and time left. Any thread may update it."""

    def __init__(self, label: str, sizes: dict[str, int], visible: bool) -> None:
        self._sizes = sizes
        self._done: dict[str, tuple[int, int]] = {}
        self._tokens = 0
        self._lock = threading.Lock()
        self._bar = tqdm(
            desc=label,
            total=sum(sizes.values()),
            unit="B",
            unit_scale=True,
            mininterval=0.2 if sys.stderr.isatty() else 30,  # a log needs few lines
            miniters=0,
            smoothing=0.05,
            disable=not visible,
        )

    def update(self, name: str, share: float, tokens: int) -> None:
        """Takes a file's totals so far, so a file that starts again is not counted twice."""
        size = round(self._sizes[name] * share)
        with self._lock:
            old_size, old_tokens = self._done.get(name, (0, 0))
            self._done[name] = size, tokens
            self._tokens += tokens - old_tokens
            self._bar.set_postfix_str(f"{tqdm.format_sizeof(self._tokens)} tokens", refresh=False)
            self._bar.update(size - old_size)

    def paused(self) -> contextlib.AbstractContextManager[None]:
        """Clears the bar's line for a message."""
        return tqdm.external_write_mode(sys.stderr)

    def close(self) -> None:
        self._bar.close()
