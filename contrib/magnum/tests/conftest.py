import os
import socket
import subprocess
import tempfile
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from magnum import objects as magnum_objects
from magnum.common import clients
from magnum.common.config import parse_args
from magnum.conf import CONF
from magnum.db.sqlalchemy import models
from magnum.drivers.common.driver import Driver
from oslo_db.sqlalchemy import enginefacade

from apiserver import Server
from candor_magnum import records, state
from candor_magnum.kube import Kube
from candor_magnum.state import Layout
from database import HELM, START, Database
from management import KINDS, Objects

ROOT = Path(__file__).parents[3]
# What magnum-capi-helm's own poll needs.
HELM_DRIVERS_ROLE = {
    "metadata": {"name": "helm-driver"},
    "rules": [
        {"apiGroups": ["*"], "resources": ["kubeadmcontrolplanes", "machinedeployments"], "verbs": ["get"]},
        {"apiGroups": ["*"], "resources": ["helmreleases", "manifests", "helmchartproxies"], "verbs": ["list"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["deletecollection"]},
    ],
}


def pytest_configure(config):
    # Kubernetes' client reads this when it is imported. It must never be the user's own.
    folder = tempfile.TemporaryDirectory()
    config.add_cleanup(folder.cleanup)
    os.environ["KUBECONFIG"] = f"{folder.name}/kubeconfig"


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its user `magnum` has both roles of rbac.yaml and the driver's own, and `reader` only the first."""
    with subprocess.Popen([ROOT / "bin/magnum-bed", "-crds-only"], cwd=ROOT, stdout=subprocess.PIPE, text=True) as bed:
        try:
            kubeconfig = bed.stdout.readline().strip() or pytest.fail("The API server has not started.")
            os.symlink(kubeconfig, os.environ["KUBECONFIG"])
            server = Server(yaml.safe_load(Path(kubeconfig).read_text()), tmp_path_factory.mktemp("certificates"))
            core, helm = yaml.safe_load_all((ROOT / "contrib/magnum/rbac.yaml").read_text())
            for user, role in (("magnum", core), ("magnum", helm), ("magnum", HELM_DRIVERS_ROLE), ("reader", core)):
                server.grant(user, role)
            for resource in (state.CLUSTERS, state.CONTROL_PLANES, state.DEPLOYMENTS):
                server.allow_any_field(resource, KINDS[resource])
            yield server
        finally:
            bed.terminate()


@pytest.fixture(scope="session")
def settings(server, tmp_path_factory):
    """Starts Magnum in this process, with SQLite and no message queue. Returns the file of its settings."""
    folder = tmp_path_factory.mktemp("magnum")
    path = folder / "magnum.conf"
    path.write_text(f"[DEFAULT]\ntransport_url = fake:/\n[database]\nconnection = sqlite:///{folder}/magnum.db\n")
    parse_args(["magnum", "--config-file", str(path)])
    models.Base.metadata.create_all(enginefacade.writer.get_engine())
    # magnum-cluster-api's calls through that pool hang in a process that does not run on eventlet.
    os.environ["EVENTLET_THREADPOOL_SIZE"] = "0"
    Driver.get_drivers()
    return path


@pytest.fixture(autouse=True)
def no_cloud(monkeypatch):
    monkeypatch.setattr(clients.OpenStackClients, "keystone", lambda _: pytest.fail("A test has asked the cloud."))


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=START)
    clock.advance = lambda **amount: setattr(clock, "now", clock.now + timedelta(**amount))
    monkeypatch.setattr(records, "now", lambda: clock.now)
    return clock


@pytest.fixture
def db(settings):
    return Database(HELM)


@pytest.fixture
def writes(monkeypatch):
    """The name, status and reason of each record as it is saved. Readers may see any of them."""
    seen = []
    for kind in (magnum_objects.Cluster, magnum_objects.NodeGroup):

        def save(record, save=kind.save):
            seen.append((record.name, record.status, record.status_reason))
            save(record)

        monkeypatch.setattr(kind, "save", save)
    return seen


@pytest.fixture
def override():
    """Changes one of Magnum's settings for a test."""
    changed = []

    def override(group, name, value):
        CONF.set_override(name, value, group=group)
        changed.append((name, group))

    yield override
    for name, group in changed:
        CONF.clear_override(name, group=group)


@pytest.fixture
def objects(server, db):
    return Objects(server.admin, f"magnum-{db.project}", db.stack_id, "capi.stackhpc.com/node-group")


@pytest.fixture
def layout(server, objects):
    session = server.session("reader")
    return Layout(
        Kube(session, session.server, objects.namespace), objects.cluster, objects.group_label, lambda g: g.name
    )


@pytest.fixture
def closed_port():
    """The address of a loopback port that refuses connections."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{bound.getsockname()[1]}"
