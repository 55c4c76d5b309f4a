"""A batch in one thread while another thread's first call imports grpc, and with it asyncio."""

import sys
from contextlib import closing
from types import ModuleType

from horoball_sdk.store.store import Store


def test_a_batch_commits_while_asyncio_is_half_imported(tmp_path, monkeypatch):
    store = Store(tmp_path / "phone.db")
    with closing(store.database), monkeypatch.context() as patch:
        patch.setitem(sys.modules, "asyncio", ModuleType("asyncio"))
        with store.database.batch():
            store.state.adult = True
        with store.reading():
            assert store.state.adult
