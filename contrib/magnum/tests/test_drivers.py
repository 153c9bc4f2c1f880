import pkgutil
import re
import sys
from pathlib import Path

import pytest
from magnum_capi_helm import driver as base
from oslo_config import cfg

from candor_magnum import drivers
from candor_magnum.helm.driver import Driver

NAME = "candor_capi_helm_v1"


@pytest.fixture(autouse=True)
def base_disabled(monkeypatch):
    monkeypatch.setattr(cfg.CONF.drivers, "disabled_drivers", ["k8s_capi_helm_v1"])
    monkeypatch.setattr(drivers.metadata, "version", lambda _: "1.4.0")
    drivers.load.cache_clear()


def test_every_entry_point_loads():
    entries = re.findall(
        r'^(\w+) = "(candor_magnum\..*)"', (Path(__file__).parents[1] / "pyproject.toml").read_text(), re.M
    )
    assert {name: pkgutil.resolve_name(target).__name__ for name, target in entries} == {n: n for n in drivers.BASES}


def test_it_takes_the_clusters_of_a_disabled_driver(caplog):
    assert issubclass(drivers.load(NAME), Driver)
    assert drivers.load(NAME)().provides == base.Driver.provides
    assert caplog.text == ""


def test_it_takes_none_beside_an_enabled_driver(monkeypatch, caplog):
    monkeypatch.setattr(cfg.CONF.drivers, "disabled_drivers", [])
    assert drivers.load(NAME)().provides == ()
    assert "until k8s_capi_helm_v1 is in [drivers] disabled_drivers" in caplog.text


def test_a_driver_that_is_not_installed_does_not_stop_magnum(monkeypatch):
    monkeypatch.setitem(sys.modules, "magnum_capi_helm.driver", None)
    assert drivers.load(NAME)().provides == ()


def test_an_unknown_version_is_named(monkeypatch, caplog):
    monkeypatch.setattr(drivers.metadata, "version", lambda _: "9.0.0")
    assert issubclass(drivers.load(NAME), Driver)
    assert "was written for magnum_capi_helm 1.2.0, 1.4.0, and finds 9.0.0" in caplog.text


def test_a_driver_that_does_not_fit_runs_unchanged(monkeypatch, caplog):
    monkeypatch.delattr(base.Driver, "_process_node_groups")
    assert drivers.load(NAME).__bases__ == (base.Driver,)
    assert "lacks _process_node_groups" in caplog.text
