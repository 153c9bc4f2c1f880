import base64
import socket
import subprocess
import time
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
import yaml

from candor_magnum import records
from candor_magnum.kube import Kube
from candor_magnum.state import Layout
from database import START, Database
from management import Objects

ROOT = Path(__file__).parents[3]
RBAC = "/apis/rbac.authorization.k8s.io/v1"


class Server:
    """A kube-apiserver with the CRDs of Cluster API and CAPO."""

    def __init__(self, kubeconfig, folder):
        self._url = kubeconfig["clusters"][0]["cluster"]["server"].rstrip("/")
        for name, data in (kubeconfig["clusters"][0]["cluster"] | kubeconfig["users"][0]["user"]).items():
            if name.endswith("-data"):
                (folder / name).write_bytes(base64.b64decode(data))
        self._folder = folder
        self.admin = self.session()

    def session(self, user=None):
        session = requests.Session()
        session.server, session.trust_env = self._url, False
        session.verify = str(self._folder / "certificate-authority-data")
        session.cert = (str(self._folder / "client-certificate-data"), str(self._folder / "client-key-data"))
        if user:
            session.headers["Impersonate-User"] = user
        return session

    def grant(self, user, role):
        body = {
            "metadata": {"name": f"{user}-{role['metadata']['name']}"},
            "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
            "subjects": [{"kind": "User", "name": user}],
        }
        self.admin.post(f"{self._url}{RBAC}/clusterroles", json=role)
        self.admin.post(f"{self._url}{RBAC}/clusterrolebindings", json=body).raise_for_status()
        rule = role["rules"][0]
        access = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
        review = {"spec": {"user": user, "resourceAttributes": access}}
        reviews = f"{self._url}/apis/authorization.k8s.io/v1/subjectaccessreviews"
        for _ in range(600):
            if self.admin.post(reviews, json=review).json()["status"]["allowed"]:
                return
            time.sleep(0.1)
        pytest.fail(f"{user} has not got {role['metadata']['name']}")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Its user `magnum` has both roles of rbac.yaml and no more, and `reader` the first."""
    with subprocess.Popen([ROOT / "bin/magnum-bed", "-crds-only"], cwd=ROOT, stdout=subprocess.PIPE, text=True) as bed:
        try:
            kubeconfig = bed.stdout.readline().strip() or pytest.fail("The API server has not started.")
            server = Server(yaml.safe_load(Path(kubeconfig).read_text()), tmp_path_factory.mktemp("certificates"))
            core, helm = yaml.safe_load_all((ROOT / "contrib/magnum/rbac.yaml").read_text())
            for user, role in (("magnum", core), ("magnum", helm), ("reader", core)):
                server.grant(user, role)
            yield server
        finally:
            bed.terminate()


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=START)
    clock.advance = lambda **amount: setattr(clock, "now", clock.now + timedelta(**amount))
    monkeypatch.setattr(records, "now", lambda: clock.now)
    return clock


@pytest.fixture
def db():
    return Database()


@pytest.fixture
def objects(server, db):
    return Objects(server.admin, f"magnum-{db.row['project_id']}", db.row["stack_id"], "capi.stackhpc.com/node-group")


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
