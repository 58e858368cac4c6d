"""Loads litellm, which takes seconds: late, once, quietly and without the network."""

import functools
import gc
import os
import threading
import warnings
from typing import Any

_ENVIRONMENT = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",  # Else the import fetches prices from GitHub.
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",  # Else it reads a .env file, which may be that of the repository under repair.
    "LITELLM_LOG": "ERROR",
}

_loading = threading.Lock()


def load_litellm() -> Any:
    """The litellm module. Blocks until it is loaded."""
    with _loading:
        return _load()


def preload() -> None:
    """Start loading in the background, so that it overlaps with starting sandboxes."""
    threading.Thread(target=load_litellm, name="load-litellm", daemon=True).start()


@functools.cache
def _load() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    gc.disable()  # The import makes a great many objects that live for ever. Collections would only walk them again.
    try:
        import litellm
    finally:
        gc.freeze()
        gc.enable()
    litellm.suppress_debug_info = True
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")  # Pydantic's, about litellm's own types.
    return litellm
