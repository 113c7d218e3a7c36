import inspect

import gpugraph as tf
from tests.api import surface
from tests.processes import ROOT, python


def test_no_public_name_or_parameter_changes_by_accident():
    """A released name or parameter never goes. After adding one, run `python -m tests.api.surface`."""
    pinned = set(surface.PINNED.read_text(encoding="utf-8").splitlines())
    # In a process of its own, since other tests patch this one.
    listing = python("-c", "from tests.api import surface; print(*surface.pinned_lines(), sep='\\n')", cwd=ROOT)
    current = set(listing.stdout.splitlines())
    assert not pinned - current
    assert not current - pinned


def test_the_page_of_names_is_current():
    assert surface.PAGE.read_text(encoding="utf-8") == surface.page()


def test_public_functions_and_classes_have_docstrings():
    bare = [
        f"{module}.{name}"
        for module in surface.public_modules()
        for name, value in surface.contents(module).items()
        if (inspect.isfunction(value) or inspect.isclass(value)) and surface.is_ours(value) and not value.__doc__
    ]
    assert not bare


def test_completion_offers_the_public_names_alone():
    assert {"Session", "GraphDef", "nn", "contrib", "distribute"} <= set(dir(tf))
    assert not {"api", "ops", "session", "devices"} & set(dir(tf))
