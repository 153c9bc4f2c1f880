"""Node groups stay sound."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import workload
from tenant import IMPOSSIBLE_FLAVOR, eventually, reason

CREATED = ("CREATE_COMPLETE", 1)


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        for future in [pool.submit(call) for call in calls]:
            future.result()


@pytest.mark.parametrize("run", [1, 2, 3])
def test_ten_groups_at_once(cluster, run):
    names = [f"run{run}-{letter}" for letter in "abcdefghij"]
    at_once(*(partial(cluster.add, name) for name in names))
    cluster.settles(dict.fromkeys(names, CREATED))
    assert [server.status for server in cluster.tenant.servers(f"run{run}")] == ["ACTIVE"] * 10


def test_create_resize_delete_and_a_failure_at_once(cluster):
    at_once(partial(cluster.add, "grows"), partial(cluster.add, "goes"))
    cluster.settles({"grows": CREATED, "goes": CREATED})
    at_once(
        partial(cluster.add, "refused", labels={"kubernetes.io/role": "x"}),
        partial(cluster.add, "comes"),
        partial(cluster.resize, "grows", 2),
        partial(cluster.drop, "goes"),
    )
    expected = {"grows": ("UPDATE_COMPLETE", 2), "comes": CREATED, "refused": ("CREATE_FAILED", 1)}
    eventually(cluster.groups, expected.__eq__, expected)
    assert cluster.says("Node group refused failed: The label kubernetes.io/role")["status"] == "UPDATE_FAILED"
    servers = {name: len(cluster.tenant.servers(name)) for name in (*expected, "goes")}
    assert servers == {"grows": 2, "comes": 1, "refused": 0, "goes": 0}


def test_a_flavor_that_fits_no_host(cluster):
    cluster.add("huge", flavor_id=IMPOSSIBLE_FLAVOR)
    group = cluster.says("No valid host", group="huge")
    assert group["status"] == "CREATE_IN_PROGRESS"
    assert "-huge-" in reason(group)
    assert cluster.says("No valid host")["status"] == "UPDATE_IN_PROGRESS"

    cluster.resize("huge", 0)
    cluster.settles({"huge": ("UPDATE_COMPLETE", 0)})
    assert reason(cluster.group("huge")) == ""

    # The fixture deletes it while it is stuck.
    cluster.resize("huge", 1)
    assert cluster.says("No valid host", group="huge")["status"] == "UPDATE_IN_PROGRESS"


def test_a_groups_own_labels_reach_its_nodes(cluster, tmp_path):
    before = {server.id for server in cluster.tenant.servers()}
    cluster.add("tagged", labels={"example.org/pool": "blue"}, merge_labels=True)
    cluster.settles({"tagged": CREATED})
    (node,) = workload.nodes(cluster, "example.org/pool=blue", tmp_path)
    assert "-tagged-" in node["metadata"]["name"]
    assert "kube_dashboard_enabled" not in node["metadata"]["labels"]
    assert before < {server.id for server in cluster.tenant.servers()}


def test_a_minimum_of_zero(tenant):
    cluster = tenant.create_cluster(labels={"auto_scaling_enabled": "true"})
    cluster.settles()
    cluster.add("elastic", node_count=0, min_node_count=0, max_node_count=3)
    cluster.add("fixed")
    cluster.settles({"elastic": ("CREATE_COMPLETE", 0), "fixed": CREATED})
    assert (len(tenant.servers("elastic")), len(tenant.servers("fixed"))) == (0, 1)
