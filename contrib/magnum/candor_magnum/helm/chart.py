"""The overrides that decide what Helm is given, and when it may run."""

import contextlib
import functools
import inspect
import logging
from collections.abc import Iterator
from typing import Any

import requests.adapters
from magnum_capi_helm import driver, driver_utils
from oslo_config import cfg

from candor_magnum import records
from candor_magnum.addon import AddOn
from candor_magnum.helm import release
from candor_magnum.helm.client import Client, HelmFailed
from candor_magnum.helm.plan import Plan, chart_name
from candor_magnum.kube import Kube, Object, Unreachable
from candor_magnum.records import Cluster, Group, view
from candor_magnum.state import Layout

LOG = logging.getLogger(__name__)
CONF = cfg.CONF
CONF.register_opt(
    cfg.BoolOpt(
        "label_existing_node_groups",
        default=False,
        help="At its next change, give a group's labels to Nodes that lack them. This replaces the group's machines.",
    ),
    group="candor",
)

GROUP_LABEL = "capi.stackhpc.com/node-group"


class _TimeLimit(requests.adapters.HTTPAdapter):
    """The base driver sets none, and a request that hangs would keep the Lease for good."""

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        return super().send(request, *args, **kwargs | {"timeout": kwargs.get("timeout") or 60})


class ChartDriver(AddOn, driver.Driver):
    def __init__(self) -> None:
        super().__init__()
        self._helm_client = Client()
        self._entries: list[Object] = []

    def _process_node_groups(self, cluster: Cluster, nodegroups: list[Group] | None = None) -> list[Object]:
        return self._entries

    def _validate_allowed_node_counts(self, cluster: Cluster, nodegroup: Group) -> tuple[int, int]:
        least, most = self._get_node_counts(cluster, nodegroup)
        if least != 0 or most < 0:
            least, most = super()._validate_allowed_node_counts(cluster, nodegroup)
        elif nodegroup.max_node_count is None and not nodegroup.is_default:
            return most, most  # 0 is also what Magnum stores when no limits are given.
        return least, most

    def _apply_change(self, context: object, cluster: Cluster, changing: Group | None) -> None:
        """Runs the base driver's upgrade on the cluster as it is stored now."""
        stored = cluster.get_by_uuid(context, cluster.uuid)
        plan = self._plan(stored)
        if changing and plan.removed(changing):
            return
        self._entries = plan.entries(changing)
        with self._helm(stored, plan.release):
            super()._update_helm_release(context, stored)

    def _apply_values(self, cluster: Cluster, current: release.Release, values: Object) -> None:
        with self._helm(cluster, current):
            self._helm_client.install_or_upgrade(
                self._layout(cluster).name,
                CONF.capi_helm.helm_chart_name,
                values,
                repo=CONF.capi_helm.helm_chart_repo,
                version=self._get_chart_version(cluster),
                namespace=driver_utils.cluster_namespace(cluster),
            )

    def _uninstall(self, cluster: Cluster) -> None:
        current = self._release(cluster)
        if current.latest:
            with self._helm(cluster, current):
                layout = self._layout(cluster)
                self._helm_client.uninstall_release(layout.name, namespace=layout.kube.namespace)

    def _plan(self, cluster: Cluster) -> Plan:
        base = super()._process_node_groups

        def base_entry(group: Group) -> Object:
            # 1.2.0 takes the groups from the cluster, and 1.4.0 as an argument.
            arguments = [[group]] if "nodegroups" in inspect.signature(base).parameters else []
            return dict(base(view(cluster, nodegroups=[group]), *arguments)[0])

        label_existing = CONF.candor.label_existing_node_groups
        return Plan(cluster, cluster.nodegroups, self._release(cluster), base_entry, label_existing, records.now())

    @contextlib.contextmanager
    def _helm(self, cluster: Cluster, current: release.Release) -> Iterator[None]:
        """Clears the way for Helm, and tells its own failure from the API server's."""
        kube = self._layout(cluster).kube
        # Only the Lease proves that no Helm is at work.
        if self._leased and current.latest and current.latest.pending:
            LOG.warning("Helm was interrupted on cluster %s.", cluster.uuid)
            release.mark_interrupted(kube, current.latest)
        try:
            yield
        except HelmFailed as error:
            kube.ping()
            latest = self._release(cluster).latest
            if self._leased and latest and latest.pending:
                raise Unreachable("Helm was interrupted") from error
            raise

    def _lease_name(self, cluster: Cluster) -> str:
        return f"magnum-{cluster.uuid}"

    def _release(self, cluster: Cluster) -> release.Release:
        layout = self._layout(cluster)
        return release.read(layout.kube, layout.name)

    def _layout(self, cluster: Cluster) -> Layout:
        kube = Kube(self._session, self._k8s_client.server, driver_utils.cluster_namespace(cluster))
        return Layout(kube, driver_utils.chart_release_name(cluster) or "", GROUP_LABEL, chart_name)

    @functools.cached_property
    def _session(self) -> requests.Session:
        session: requests.Session = self._k8s_client
        session.mount("https://", _TimeLimit())
        return session
