import os

import pytest


@pytest.fixture(autouse=True)
def own_cache_and_no_outside_index(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_INDEX_URL", "_INDEX", "_CERT", "_CERT_FILE", "_CA_BUNDLE")):
            monkeypatch.delenv(name)
