"""The progress bars of learning."""

import sys

from tqdm import tqdm


def progress_bar(label: str, unit: str, total: int | None, visible: bool) -> tqdm:
    watched = sys.stderr.isatty() or "ipykernel" in sys.modules
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=total is None,
        mininterval=0.2 if watched else 30,  # a log needs few lines
        disable=not visible,
    )
