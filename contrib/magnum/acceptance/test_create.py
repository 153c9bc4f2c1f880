"""A cluster that cannot be built says why."""

from tenant import CREATE_TIMEOUT, eventually, reason


def test_quota_for_the_control_plane_and_then_for_the_workers(tenant):
    tenant.limit_servers(0)
    cluster = tenant.create_cluster(node_count=2)
    shown = cluster.says("Quota exceeded for instances")
    assert shown["status"] == "CREATE_IN_PROGRESS"
    assert f"{shown['stack_id']}-control-plane-" in reason(shown)
    cluster.says("Quota exceeded for instances", group="default-master")
    workers = cluster.group("default-worker")
    assert workers["status"] == "CREATE_IN_PROGRESS"
    assert "Quota" not in reason(workers)

    tenant.limit_servers(1)
    workers = cluster.says("Quota exceeded for instances", group="default-worker")
    assert workers["status"] == "CREATE_IN_PROGRESS"
    assert "0 of 2" in reason(workers)
    eventually(
        lambda: cluster.group("default-master"),
        lambda group: (group["status"], reason(group)) == ("CREATE_COMPLETE", ""),
        "the control plane to complete",
    )
    shown = cluster.says("Quota exceeded for instances")
    assert shown["status"] == "CREATE_IN_PROGRESS"
    assert f"{shown['stack_id']}-default-worker-" in reason(shown)

    tenant.limit_servers(3)
    cluster.settles()
    assert reason(cluster.group("default-worker")) == ""
    assert [server.status for server in tenant.servers()] == ["ACTIVE"] * 3


def test_no_floating_ip_ends_in_a_failure_with_the_reason(tenant):
    tenant.admin.set_network_quotas(tenant.project.id, floatingip=0)
    cluster = tenant.create_cluster(bare_network=False, create_timeout=CREATE_TIMEOUT)
    assert cluster.says("floatingip")["status"] == "CREATE_IN_PROGRESS"
    shown = eventually(cluster.show, lambda c: c["status"] != "CREATE_IN_PROGRESS", "the create to end")
    assert shown["status"] == "CREATE_FAILED"
    assert "create timeout" in reason(shown)
    assert "Quota exceeded" in reason(shown)
    assert "floatingip" in reason(shown)
    assert "://" not in reason(shown)
    assert set(shown["faults"]) == {"default-master", "default-worker"}


def test_workers_that_timed_out_can_be_resized(tenant):
    tenant.limit_servers(1)
    cluster = tenant.create_cluster(create_timeout=2 * CREATE_TIMEOUT)
    shown = cluster.says("create timeout")
    assert shown["status"] == "CREATE_FAILED"
    assert "Quota exceeded for instances" in shown["faults"]["default-worker"]

    # Magnum refuses to resize a cluster in CREATE_FAILED, but a new group takes it out of that state.
    cluster.add("spare", node_count=0)
    eventually(cluster.show, lambda shown: shown["status"].startswith("UPDATE_"), "the update to begin")
    cluster.resize("default-worker", 0)
    cluster.settles({"spare": ("CREATE_COMPLETE", 0)})
