"""A cluster that cannot be built says why, and is built once it can be."""

from tenant import CLUSTER_API, CREATE_TIMEOUT, DRIVER, eventually, reason

QUOTA = "Quota exceeded for instances"
OVERDUE = "create timeout"


def test_quota_for_the_control_plane_and_then_for_the_workers(tenant):
    tenant.limit_servers(0)
    cluster = tenant.create_cluster(node_count=2)
    shown = cluster.says(QUOTA)
    assert shown["status"] == "CREATE_IN_PROGRESS"
    assert f"{shown['stack_id']}-" in reason(shown)
    assert reason(shown).startswith("QuotaExceeded")
    assert reason(shown).count(QUOTA) == 1
    cluster.says(QUOTA, group="default-master")
    workers = cluster.group("default-worker")
    assert workers["status"] == "CREATE_IN_PROGRESS"
    assert "Quota" not in reason(workers)

    tenant.limit_servers(1)
    workers = cluster.says(QUOTA, group="default-worker")
    assert workers["status"] == "CREATE_IN_PROGRESS"
    assert "0 of 2" in reason(workers)
    eventually(
        lambda: cluster.group("default-master"),
        lambda group: (group["status"], reason(group)) == ("CREATE_COMPLETE", ""),
        "the control plane to complete",
    )
    cluster.says(QUOTA)
    shown = eventually(cluster.show, lambda c: "bootstrap provider" not in reason(c), "the workers' first wait to go")
    assert shown["status"] == "CREATE_IN_PROGRESS"
    assert f"{shown['stack_id']}-default-worker-" in reason(shown)
    assert reason(shown).startswith("QuotaExceeded")
    assert shown["api_address"]

    tenant.limit_servers(3)
    cluster.settles()
    assert reason(cluster.group("default-worker")) == ""
    assert [server.status for server in tenant.servers()] == ["ACTIVE"] * 3


def test_ordinary_moments_are_no_errors(tenant):
    cluster = tenant.create_cluster()
    cluster.settles()
    cluster.add("brief")
    cluster.settles({"brief": ("CREATE_COMPLETE", 1)})
    cluster.drop("brief")
    cluster.settles()
    cluster.remove()
    alarming = ("could not", "cannot", "error", "fail")
    assert [said for said in cluster.reasons if any(word in said.lower() for word in alarming)] == []


def test_no_floating_ip_is_overdue_with_the_reason(tenant):
    tenant.admin.set_network_quotas(tenant.project.id, floatingip=0)
    cluster = tenant.create_cluster(bare_network=False, create_timeout=CREATE_TIMEOUT)
    cluster.says("floatingip")
    shown = cluster.says(OVERDUE)
    assert shown["status"] == "CREATE_IN_PROGRESS"
    assert reason(shown).startswith("QuotaExceeded")
    assert reason(shown).count("Quota exceeded") == 1
    assert "://" not in reason(shown)


def overdue_and_then_built(tenant, **fields):
    tenant.limit_servers(0)
    cluster = tenant.create_cluster(create_timeout=CREATE_TIMEOUT, **fields)
    cluster.says(QUOTA)
    cluster.says(OVERDUE)
    tenant.limit_servers(2)
    cluster.settles()
    return cluster.show()


def test_the_control_planes_quota_comes_after_the_timeout(tenant):
    shown = overdue_and_then_built(tenant)
    assert shown["status"] == "CREATE_COMPLETE"
    assert [server.status for server in tenant.servers()] == ["ACTIVE"] * 2


def test_a_late_cluster_has_its_address_and_its_autoscaler(tenant, kubectl):
    shown = overdue_and_then_built(tenant, labels={"auto_scaling_enabled": "true", "min_node_count": "1"})
    assert shown["api_address"].startswith("https://")
    # With magnum-capi-helm, the autoscaler is the chart's.
    if DRIVER == CLUSTER_API:
        assert kubectl("get", "deployment", f"{shown['stack_id']}-autoscaler")


def test_overdue_workers_can_be_shrunk(tenant):
    tenant.limit_servers(2)
    cluster = tenant.create_cluster(node_count=3, create_timeout=CREATE_TIMEOUT)
    cluster.says(OVERDUE)
    eventually(cluster.show, lambda shown: shown["status"] == "UPDATE_IN_PROGRESS", "a status that allows a resize")
    cluster.says("1 of 3", group="default-worker")
    cluster.resize("default-worker", 1)
    cluster.settles()
    assert cluster.group("default-worker")["node_count"] == 1
    assert len(tenant.servers()) == 2


def test_workers_can_be_shrunk_before_the_timeout(tenant):
    tenant.limit_servers(1)
    cluster = tenant.create_cluster()
    cluster.says(QUOTA, group="default-worker")

    def ask():
        # On Magnum 20, a conductor process that has not used a driver yet drops the request.
        cluster.resize("default-worker", 0)
        return cluster.group("default-worker")["node_count"]

    eventually(ask, lambda count: count == 0, "the resize to be taken")
    cluster.settles()
