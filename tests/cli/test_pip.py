import zipfile

import pytest

from gpugraph import cli
from tests.processes import python


@pytest.mark.slow
@pytest.mark.parametrize(
    ("requirement", "installed"),
    [
        ("tensorflow==1.15", "tensorflow-1.15.0"),
        ("tensorflow-gpu", "tensorflow_gpu-1.15.5"),
        ("tensorflow>=1.8,<1.13", "tensorflow-1.12.5"),
    ],
)
def test_a_project_installs_without_tensorflow(tmp_path, requirement, installed):
    pytest.importorskip("pip")
    for name, requires in [("old-1.0", f"Requires-Dist: {requirement}\n"), ("tensorflow_gpu-2.12.0", "")]:
        project, version = name.split("-")
        with zipfile.ZipFile(tmp_path / f"{name}-py3-none-any.whl", "w") as wheel:
            metadata = f"Metadata-Version: 2.1\nName: {project}\nVersion: {version}\n{requires}"
            wheel.writestr(f"{name}.dist-info/METADATA", metadata)
            wheel.writestr(f"{name}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{name}.dist-info/RECORD", "")
    options = ["--no-index", "--disable-pip-version-check", "--find-links", ".", "--target", "site"]
    process = python("-m", "gpugraph", "pip", "install", *options, "old", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    found = sorted(path.name for path in (tmp_path / "site").iterdir())
    assert found == ["old-1.0.dist-info", f"{installed}+gpugraph.dist-info"]


@pytest.mark.parametrize(
    ("before", "after", "count"), [("", "1.1.1", 2), ("3.1.0", "1.2.2", 2), ("1.1.1", "1.1.1", 1), ("", "3.1.0", 1)]
)
def test_an_old_cloudpickle_is_replaced_if_this_command_installed_it(monkeypatch, before, after, count):
    calls = []
    monkeypatch.setattr("gpugraph.cli.pip._install", lambda *arguments: calls.append(arguments) or 0)
    monkeypatch.setattr("gpugraph.cli.pip._cloudpickle_version", lambda: after if calls else before)
    assert cli.main(["pip", "install", "old"]) == 0
    assert [each[-1] for each in calls] == ["old", "cloudpickle>=2.2"][:count]


def test_only_install_is_taken(capsys):
    assert cli.main(["pip", "list"]) == 2
    assert "gpugraph pip install" in capsys.readouterr().err
