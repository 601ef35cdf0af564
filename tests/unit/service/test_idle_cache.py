from collections import OrderedDict

from cachetools import LRUCache

from hazegrid import limits
from hazegrid.workflows.runtime import memory


def test_what_lies_idle_goes_when_something_new_comes(monkeypatch):
    monkeypatch.setattr(memory, "_cache", LRUCache(10))
    monkeypatch.setattr(memory, "_used", OrderedDict())
    computed = []

    def ask(key, idle_times):
        monkeypatch.setattr(memory, "monotonic", lambda: idle_times * limits.CACHE_IDLE_SECONDS)
        memory.cached(key, lambda: computed.append(key), lambda _: 0)

    for key, when in [("old", 0), ("used", 0), ("used", 5), ("new", 5), ("used", 5), ("old", 5)]:
        ask(key, when)
    assert computed == ["old", "used", "new", "old"]
    for key in range(100):
        ask(key, 5)
    assert len(memory._used) == 10
