"""A complete cluster says what has become of a machine."""

from tenant import eventually


def test_a_lost_server(cluster):
    def machines():
        return (cluster.show()["health_status_reason"] or {}).get("machines", "")

    cluster.add("doomed")
    cluster.settles({"doomed": ("CREATE_COMPLETE", 1)})
    (server,) = cluster.tenant.servers("doomed")
    cluster.tenant.cloud.compute.delete_server(server)
    assert "-doomed-" in eventually(machines, lambda text: "unexpectedly deleted" in text, "the cause")
    shown = cluster.show()
    assert shown["status"] == "UPDATE_COMPLETE"
    assert "nodegroup" in shown["health_status_reason"]

    cluster.drop("doomed")
    eventually(machines, lambda text: not text, "the cause to clear")
