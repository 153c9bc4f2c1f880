"""A complete cluster says what has become of a machine, and nothing that is not so."""

import json
import time
from datetime import datetime, timezone

from tenant import CLUSTER_API, eventually, only_with, reason

# Magnum's default interval for health, and the ten seconds for which the driver waits for its Lease.
HEALTH_POLL_SECONDS = 75


def health_says(cluster, holds, what):
    return eventually(lambda: (cluster.show()["health_status_reason"] or {}).get("machines", ""), holds, what)


def test_a_lost_server(cluster):
    cluster.add("doomed")
    cluster.settles({"doomed": ("CREATE_COMPLETE", 1)})
    (server,) = cluster.tenant.servers("doomed")
    cluster.tenant.cloud.compute.delete_server(server)
    assert "-doomed-" in health_says(cluster, lambda text: "unexpectedly deleted" in text, "the cause")
    shown = cluster.show()
    assert shown["status"] == "UPDATE_COMPLETE"
    assert shown["health_status_reason"].keys() > {"machines"}, "the driver's own report stays"

    cluster.drop("doomed")
    health_says(cluster, lambda text: not text, "the cause to clear")


def test_a_port_that_is_set_down(cluster):
    network = cluster.tenant.cloud.network
    (server,) = cluster.tenant.servers("default-worker")
    (port,) = network.ports(device_id=server.id)
    network.update_port(port, is_admin_state_up=False)
    try:
        said = health_says(cluster, lambda text: "is set down" in text, "the drift")
    finally:
        network.update_port(port, is_admin_state_up=True)
    assert said.startswith("PortDrifted: ")
    health_says(cluster, lambda text: not text, "the drift to clear")


@only_with(CLUSTER_API)
def test_nothing_is_written_during_another_operation(cluster, kubectl):
    cluster.tenant.limit_servers(2)
    cluster.add("waits")
    cluster.says("Quota exceeded", group="waits")
    name = f"cluster-{cluster.uuid}"
    now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "test", "leaseDurationSeconds": 3600, "renewTime": now}
    lease = json.dumps(
        {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": name}, "spec": spec}
    )
    eventually(lambda: kubectl("create", "--filename=-", stdin=lease), bool, "the driver's Lease")
    try:
        before = cluster.show()
        cluster.tenant.limit_servers(3)
        eventually(lambda: cluster.tenant.servers("waits"), bool, "the server")
        time.sleep(HEALTH_POLL_SECONDS)
        after = cluster.show()
    finally:
        kubectl("delete", "lease", name)
    assert (after["status"], reason(after), after["health_status"] == "UNKNOWN") == (
        before["status"],
        reason(before),
        False,
    )
    cluster.settles({"waits": ("CREATE_COMPLETE", 1)})
