"""Node groups stay sound."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

import workload
from tenant import CLUSTER_API, DRIVER, HELM, IMPOSSIBLE_FLAVOR, eventually, only_with, reason

CREATED = ("CREATE_COMPLETE", 1)
# A group that this driver refuses: its name, its other fields, and words of the refusal.
REFUSED, REFUSED_FIELDS, REFUSAL = {
    HELM: ("refused", {"labels": {"kubernetes.io/role": "x"}}, "The label kubernetes.io/role"),
    CLUSTER_API: ("GPU Pool", {}, "Expected a lowercase RFC 1123"),
}.get(DRIVER, ("", {}, ""))


def at_once(*calls):
    with ThreadPoolExecutor(len(calls)) as pool:
        for future in [pool.submit(call) for call in calls]:
            future.result()


@pytest.mark.parametrize("count", [6, 10])
def test_many_groups_at_once(cluster, count):
    names = [f"many-{number}" for number in range(count)]
    at_once(*(partial(cluster.add, name) for name in names))
    cluster.settles(dict.fromkeys(names, CREATED))
    assert [server.status for server in cluster.tenant.servers("many")] == ["ACTIVE"] * count


def test_create_resize_delete_and_a_failure_at_once(cluster):
    at_once(partial(cluster.add, "grows"), partial(cluster.add, "goes"))
    cluster.settles({"grows": CREATED, "goes": CREATED})
    at_once(
        partial(cluster.add, REFUSED, **REFUSED_FIELDS),
        partial(cluster.add, "comes"),
        partial(cluster.resize, "grows", 2),
        partial(cluster.drop, "goes"),
    )
    expected = {"grows": ("UPDATE_COMPLETE", 2), "comes": CREATED, REFUSED: ("CREATE_FAILED", 1)}
    eventually(cluster.groups, expected.__eq__, expected)
    assert cluster.says(f"Node group {REFUSED} failed: {REFUSAL}")["status"] == "UPDATE_FAILED"
    servers = {name: len(cluster.tenant.servers(name)) for name in (*expected, "goes")}
    assert servers == {"grows": 2, "comes": 1, REFUSED: 0, "goes": 0}


def test_changes_end_after_a_refused_group(cluster):
    refused = {REFUSED: ("CREATE_FAILED", 1)}
    cluster.add(REFUSED, **REFUSED_FIELDS)
    eventually(cluster.groups, refused.__eq__, "the refusal")
    cluster.add("later")
    eventually(cluster.groups, (refused | {"later": CREATED}).__eq__, "the later group to complete")
    cluster.drop("later")
    eventually(cluster.groups, refused.__eq__, "the later group to go")


@only_with(CLUSTER_API)
def test_a_named_server_goes_while_a_machine_waits(cluster):
    tenant = cluster.tenant
    tenant.limit_servers(4)
    cluster.add("tight", node_count=2)
    cluster.settles({"tight": ("CREATE_COMPLETE", 2)})
    kept, named = tenant.servers("tight")
    cluster.resize("tight", 3)
    cluster.says("Quota exceeded", group="tight")
    cluster.resize("tight", 2, nodes_to_remove=[named.id])
    cluster.settles({"tight": ("UPDATE_COMPLETE", 2)})
    left = {server.id for server in tenant.servers("tight")}
    assert (kept.id in left, named.id in left, len(left)) == (True, False, 2)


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


@only_with(HELM)
def test_a_groups_own_labels_reach_its_nodes(cluster, tmp_path):
    before = {server.id for server in cluster.tenant.servers()}
    cluster.add("tagged", labels={"example.org/pool": "blue"}, merge_labels=True)
    cluster.settles({"tagged": CREATED})
    (node,) = workload.nodes(cluster, "example.org/pool=blue", tmp_path)
    assert "-tagged-" in node["metadata"]["name"]
    assert "kube_dashboard_enabled" not in node["metadata"]["labels"]
    assert before < {server.id for server in cluster.tenant.servers()}


@only_with(HELM)
def test_a_minimum_of_zero(tenant):
    cluster = tenant.create_cluster(labels={"auto_scaling_enabled": "true"})
    cluster.settles()
    cluster.add("elastic", node_count=0, min_node_count=0, max_node_count=3)
    cluster.add("fixed")
    cluster.settles({"elastic": ("CREATE_COMPLETE", 0), "fixed": CREATED})
    assert (len(tenant.servers("elastic")), len(tenant.servers("fixed"))) == (0, 1)
