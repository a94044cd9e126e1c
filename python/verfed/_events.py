"""Showing a run's notes, warnings and progress."""

import html
import importlib
import sys
import time
import warnings
from typing import Any, TypedDict

from ._errors import VerfedWarning

_REDRAW_SECONDS = 0.2


class Message(TypedDict):
    party: str
    kind: str
    text: str
    share: float


class Events:
    """Prints notes, raises warnings, and in a notebook keeps one bar for the stage that is under way."""

    def __init__(self, quiet: bool, stacklevel: int) -> None:
        self._quiet, self._stacklevel = quiet, stacklevel + 1
        self._has_bar = not quiet and _is_in_notebook()
        self._bar: Any = None
        self._leader, self._stage, self._drawn = "", "", 0.0

    def close(self) -> None:
        """Takes the bar away."""
        if self._bar:
            self._bar.update({"text/plain": ""}, raw=True)

    def __call__(self, message: Message) -> None:
        # In a simulation the other parties keep step with the first.
        self._leader = self._leader or message["party"]
        is_drawn = self._has_bar and message["party"] == self._leader
        match message["kind"]:
            case "warning":
                warnings.warn(
                    f"{message['party']}: {message['text']}", VerfedWarning, stacklevel=self._stacklevel
                )
            case "note" if not self._quiet:
                print(f"note: {message['text']}", file=sys.stderr)
            case "stage" if is_drawn:
                self._stage = message["text"]
                self._draw(0)
            case "progress" if is_drawn and time.monotonic() > self._drawn + _REDRAW_SECONDS:
                self._draw(message["share"])

    def _draw(self, share: float) -> None:
        bar = {
            "text/plain": f"{self._stage}: {share:.0%}",
            "text/html": f'<progress value="{share:.3f}"></progress> {html.escape(self._stage)}',
        }
        if self._bar:
            self._bar.update(bar, raw=True)
        else:
            self._bar = importlib.import_module("IPython.display").display(bar, raw=True, display_id=True)
        self._drawn = time.monotonic()


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
