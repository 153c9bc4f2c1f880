"""How the add-on gets into Magnum."""

import dataclasses
import logging
import subprocess
import sys
from importlib import import_module, metadata

import pytest
from magnum.drivers.common.driver import Driver

from candor_magnum import drivers
from candor_magnum.addon import AddOn

INSTALLED = {e.name: e for e in metadata.entry_points(group="magnum.drivers") if e.name.startswith("k8s_")}
HELM = drivers.PROJECTS[0]


@pytest.mark.parametrize("name", [None, *INSTALLED])
def test_it_serves_every_driver_under_the_drivers_own_name(settings, name):
    assert isinstance(Driver.get_driver("vm", "ubuntu", "kubernetes", name), AddOn)


@pytest.mark.parametrize(("disabled", "want"), [([], min(INSTALLED)), (INSTALLED, "None")])
def test_it_is_never_the_default_driver(tmp_path, disabled, want):
    settings = tmp_path / "magnum.conf"
    settings.write_text(f"[drivers]\ndisabled_drivers = {','.join(disabled)}\n")
    # As Magnum's API does from its start to its first template.
    program = f"""
from magnum.conf import CONF
from magnum.drivers.common.driver import Driver
CONF(["--config-file", "{settings}"])
list(Driver.load_entry_points())
print(Driver.get_default_driver())
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout.strip() == want


@pytest.fixture
def extend(settings, monkeypatch, caplog):
    """Installs the add-on on a fresh magnum-capi-helm. Returns its class then, and what was logged."""
    module = import_module("magnum_capi_helm.driver")
    monkeypatch.setattr(module, "Driver", module.Driver.__bases__[1])

    def extend(**changes):
        monkeypatch.setattr(drivers, "PROJECTS", [dataclasses.replace(HELM, **changes)])
        with caplog.at_level(logging.WARNING):
            drivers.extend_installed()
        return issubclass(module.Driver, AddOn), caplog.messages

    return extend


def test_a_tested_release_gets_no_warning(extend):
    assert extend() == (True, [])


def test_an_untested_release_is_served_and_named_once(extend):
    said = "Candor's add-on serves the clusters of magnum-capi-helm 1.4.0, but was tested only with 0.1."
    assert extend(tested_versions=("0.1",)) == (True, [said])


def test_a_release_that_does_not_fit_runs_unchanged(extend):
    said = "Candor's add-on does not fit magnum-capi-helm 1.4.0, which runs unchanged: it lacks _gone"
    assert extend(methods=("_gone",)) == (False, [said])


def test_a_driver_that_is_not_installed_is_not_missed(extend):
    assert extend(name="magnum-absent") == (False, [])


def test_the_pinned_releases_are_among_the_tested():
    assert all(metadata.version(project.name) in project.tested_versions for project in drivers.PROJECTS)
