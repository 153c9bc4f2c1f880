from typing import Any

from candor_magnum.health import BaseMonitor
from candor_magnum.records import Cluster, Group


class BaseDriver:
    k8s_api: Any = None
    # What the KubeadmControlPlane gives as its failureMessage.
    failure_message: str | None = None

    def update_cluster_status(self, context: object, cluster: Cluster, use_admin_ctx: bool = False) -> None:
        groups = [self.update_cluster_control_plane_status(context, cluster)]
        groups += self.update_nodegroups_status(context, cluster)
        if all(group.status.endswith("_COMPLETE") for group in groups):
            cluster.status, cluster.status_reason = cluster.status[:6] + "_COMPLETE", None
            cluster.save()

    def update_cluster_control_plane_status(self, context: object, cluster: Cluster) -> Group:
        """Takes the control plane for ready, and overwrites its reason."""
        group = cluster.default_ng_master
        group.status, group.status_reason = group.status[:6] + "_COMPLETE", self.failure_message
        group.save()
        return group

    def update_nodegroups_status(self, context: object, cluster: Cluster) -> list[Group]:
        """Takes every worker group for ready."""
        groups = [group for group in cluster.nodegroups if group.role != "master"]
        for group in groups:
            if group.status.endswith("_IN_PROGRESS"):
                group.status = group.status[:6] + "_COMPLETE"
                group.save()
        return groups

    def get_monitor(self, context: object, cluster: Cluster) -> BaseMonitor:
        raise NotImplementedError


class UbuntuDriver(BaseDriver):
    provides = ("ubuntu",)


class UbuntuFocalDriver(UbuntuDriver):
    provides = ("ubuntu-focal",)


class DebianDriver(BaseDriver):
    provides = ("debian",)


class FlatcarDriver(BaseDriver):
    provides = ("flatcar",)


class RockyLinuxDriver(BaseDriver):
    provides = ("rockylinux",)
