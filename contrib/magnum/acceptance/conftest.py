import contextlib
import os
import shlex
import subprocess

import openstack
import pytest

from tenant import CLUSTER_API, DRIVER, HELM, Tenant, eventually


@pytest.fixture(scope="session")
def clouds():
    names = os.environ.get("CANDOR_TEST_ADMIN_CLOUD"), os.environ.get("CANDOR_TEST_CLOUD")
    if not all(names):
        pytest.exit("Run these with: make test-magnum OS_CLOUD=<member> OS_ADMIN_CLOUD=<admin>")
    if DRIVER not in (HELM, CLUSTER_API):
        pytest.exit(f"MAGNUM_BASE_DRIVER is {DRIVER!r}, and must be {HELM} or {CLUSTER_API}.")
    return [openstack.connect(cloud=name) for name in names]


@pytest.fixture
def tenant(clouds):
    with contextlib.ExitStack() as undo:
        yield Tenant(*clouds, undo)


@pytest.fixture(scope="session")
def shared_cluster(clouds):
    with contextlib.ExitStack() as undo:
        cluster = Tenant(*clouds, undo).create_cluster(labels={"kube_dashboard_enabled": "false"})
        cluster.settles()
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """A complete cluster. Every case that uses it also shows that its groups can be deleted, all at once."""
    yield shared_cluster
    shared_cluster.tenant.limit_servers(50)
    for name in shared_cluster.groups():
        shared_cluster.drop(name)
    shared_cluster.settles()
    eventually(shared_cluster.tenant.servers, lambda servers: len(servers) == 2, "the groups' servers to go")


@pytest.fixture
def operator_command():
    def find(variable):
        return os.environ.get(variable) or pytest.skip(f"{variable} is not set")

    return find


@pytest.fixture
def kubectl(operator_command):
    """Runs kubectl in magnum-cluster-api's namespace, and tells whether it succeeded."""
    command = [*shlex.split(operator_command("MAGNUM_KUBECTL")), "--namespace=magnum-system"]

    def run(*arguments, stdin=None):
        return subprocess.run([*command, *arguments], input=stdin, text=True, check=False).returncode == 0

    return run
