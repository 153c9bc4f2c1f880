"""One cluster in Magnum's real database, and what Magnum's conductor does with it."""

import uuid
from datetime import datetime, timezone

from magnum import objects
from magnum.common import context
from magnum.conductor import monitors
from magnum.conductor.handlers import cluster_conductor, nodegroup_conductor
from magnum.drivers.common.driver import Driver

from candor_magnum import records

START = datetime(2030, 1, 1, tzinfo=timezone.utc)
HELM, CLUSTER_API = "k8s_capi_helm_v1", "k8s_cluster_api_ubuntu"


class Database:
    """The cluster is being created, with a control plane of one and two workers."""

    def __init__(self, driver):
        self.context = context.make_admin_context(all_tenants=True)
        self.uuid, self.project = str(uuid.uuid4()), uuid.uuid4().hex[:10]
        self.stack_id = f"kube-{self.project}"
        owner = {"project_id": self.project, "user_id": "user"}
        self.template = objects.ClusterTemplate(
            self.context,
            **owner,
            name="template",
            driver=driver,
            server_type="vm",
            cluster_distro="ubuntu",
            coe="kubernetes",
            image_id="image",
            network_driver="calico",
            labels={},
        )
        self.template.create()
        objects.Cluster(
            self.context,
            **owner,
            uuid=self.uuid,
            name="cluster",
            cluster_template_id=self.template.uuid,
            stack_id=self.stack_id,
            status="CREATE_IN_PROGRESS",
            create_timeout=60,
            created_at=records.now(),
            labels={"kube_tag": "v1.34.0"},
        ).create()
        self.add("default-master", role="master", is_default=True)
        self.add("default-worker", node_count=2, is_default=True)

    def cluster(self):
        return objects.Cluster.get_by_uuid(self.context, self.uuid)

    def group(self, name):
        return objects.NodeGroup.get_by_name(self.context, self.uuid, name)

    def names(self):
        return [group.name for group in self.cluster().nodegroups]

    def new_group(self, name, **fields):
        """Returns a group as Magnum's API hands it to the conductor."""
        defaults = {"role": "worker", "is_default": False, "node_count": 1, "min_node_count": 0, "max_node_count": None}
        defaults |= {"labels": {}, "flavor_id": "small", "image_id": "image", "created_at": records.now()}
        return objects.NodeGroup(
            self.context, name=name, cluster_id=self.uuid, project_id=self.project, **defaults | fields
        )

    def add(self, name, **fields):
        self.new_group(name, **{"status": "CREATE_IN_PROGRESS"} | fields).create()
        return self.group(name)

    def set(self, group=None, **fields):
        records.update(self.group(group) if group else self.cluster(), **fields)

    def shows(self, group=None):
        record = self.group(group) if group else self.cluster()
        return record.status, record.status_reason

    def status(self, group=None):
        return self.shows(group)[0]

    def reason(self, group=None):
        return self.shows(group)[1]


class Conductor:
    """Hands requests to Magnum's own handlers, as its API would."""

    def __init__(self, db):
        self.db, self.clusters, self.groups = db, cluster_conductor.Handler(), nodegroup_conductor.Handler()

    def driver(self):
        return Driver.get_driver_for_cluster(self.db.context, self.db.cluster())

    def create(self, name, **fields):
        self.groups.nodegroup_create(self.db.context, self.db.cluster(), self.db.new_group(name, **fields))

    def update(self, name, **fields):
        group = self.db.group(name)
        group.update(fields)
        self.groups.nodegroup_update(self.db.context, cluster=self.db.cluster(), nodegroup=group)

    def resize(self, name, count, nodes_to_remove=()):
        db = self.db
        self.clusters.cluster_resize(db.context, db.cluster(), count, list(nodes_to_remove), db.group(name))

    def upgrade(self):
        db = self.db
        self.clusters.cluster_upgrade(db.context, db.cluster(), db.template, 1, db.group("default-worker"))

    def delete(self, name):
        self.groups.nodegroup_delete(self.db.context, self.db.cluster(), self.db.group(name))

    def delete_cluster(self):
        self.clusters.cluster_delete(self.db.context, self.db.uuid)

    def poll(self, times=1):
        for _ in range(times):
            self.driver().update_cluster_status(self.db.context, self.db.cluster())

    def health(self):
        monitor = monitors.create_monitor(self.db.context, self.db.cluster())
        monitor.poll_health_status()
        return monitor.data
