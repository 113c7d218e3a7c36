import pytest

from tests.cluster.support import Cluster


@pytest.fixture(autouse=True)
def own_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("APPDATA", str(tmp_path / "config"))
    monkeypatch.setenv("GPUGRAPH_CLUSTER_START_TIMEOUT", "60")
    for name in ("KEY", "INSECURE", "TIMEOUT"):
        monkeypatch.delenv(f"GPUGRAPH_CLUSTER_{name}", raising=False)


@pytest.fixture
def make_cluster():
    made = []

    def make(**options):
        made.append(Cluster(**options))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def cluster(make_cluster):
    return make_cluster(ps=2, worker=2)
