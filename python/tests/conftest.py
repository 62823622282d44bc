import flow_sync
import pytest

from sandbox import BRIDGE, Switch


@pytest.fixture(autouse=True)
def no_system_switch(monkeypatch, tmp_path):
    monkeypatch.setenv("OVS_RUNDIR", str(tmp_path))


@pytest.fixture
def switch(monkeypatch, no_system_switch):
    with Switch() as switch:
        monkeypatch.setenv("OVS_RUNDIR", str(switch.dir))
        yield switch


@pytest.fixture
def bridge(switch):
    """A programmer that has started, and is connected."""
    with flow_sync.Programmer(BRIDGE, allow_empty=True) as bridge:
        bridge.start()
        bridge.wait()
        yield bridge


@pytest.fixture
def offline():
    """A programmer whose switch does not exist."""
    with flow_sync.Programmer(BRIDGE, cookie=0x5EED) as bridge:
        yield bridge
