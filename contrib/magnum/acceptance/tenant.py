"""A throwaway project, and its user's view of Magnum."""

import os
import secrets
import time

import openstack
import pytest
from keystoneauth1.adapter import Adapter

HELM, CLUSTER_API = "magnum-capi-helm", "magnum-cluster-api"
DRIVER = os.environ.get("MAGNUM_BASE_DRIVER", HELM)
IMAGE = os.environ.get("MAGNUM_IMAGE", "kube-image")
KUBE_TAG = os.environ.get("MAGNUM_KUBE_TAG", "v1.34.0")
FLAVOR = os.environ.get("MAGNUM_FLAVOR", "kube.small")
IMPOSSIBLE_FLAVOR = os.environ.get("MAGNUM_IMPOSSIBLE_FLAVOR", "kube.impossible")
EXTERNAL_NETWORK = os.environ.get("MAGNUM_EXTERNAL_NETWORK", "public")
DNS_SERVER = os.environ.get("MAGNUM_DNS_SERVER", "127.0.0.53")
BARE_NETWORK = os.environ.get("MAGNUM_BARE_NETWORK") == "1"
CREATE_TIMEOUT = int(os.environ.get("MAGNUM_CREATE_TIMEOUT", "10"))
PATIENCE = int(os.environ.get("MAGNUM_PATIENCE", "1200"))


def only_with(driver):
    return pytest.mark.skipif(driver != DRIVER, reason=f"only with {driver}")


def eventually(read, holds, what):
    """Returns the first reading for which `holds` is true."""
    deadline = time.monotonic() + PATIENCE
    while not holds(seen := read()):
        if time.monotonic() > deadline:
            pytest.fail(f"Waited {PATIENCE} s for {what}. Last seen: {seen}")
        time.sleep(2)
    return seen


def reason(record):
    return record["status_reason"] or ""


class Tenant:
    def __init__(self, admin, member, undo):
        """Gives the user the domain and roles of `member`. `undo` is an ExitStack that removes all again."""
        self.admin, self._undo = admin, undo
        model = member.session.auth.get_access(member.session)
        name, password = f"candor-magnum-{secrets.token_hex(3)}", f"Pw1-{secrets.token_hex(12)}"
        identity = admin.identity
        self.project = identity.create_project(name=name, domain_id=model.user_domain_id)
        undo.callback(identity.delete_project, self.project)
        user = identity.create_user(name=name, password=password, domain_id=model.user_domain_id)
        undo.callback(identity.delete_user, user)
        for role in model.role_ids:
            identity.assign_project_role_to_user(self.project, user, role)
        verify, cert = member.session.verify, member.session.cert
        self.cloud = openstack.connection.Connection(
            auth={
                "auth_url": member.auth["auth_url"],
                "user_id": user.id,
                "password": password,
                "project_id": self.project.id,
            },
            region_name=member.config.region_name,
            interface=member.config.get_interface(),
            cacert=verify if isinstance(verify, str) else None,
            verify=bool(verify),
            cert=cert,
        )
        undo.callback(self._remove_security_groups)
        self._magnum = Adapter(
            self.cloud.session,
            service_type="container-infra",
            interface=member.config.get_interface(),
            region_name=member.config.region_name,
            additional_headers={"OpenStack-API-Version": "container-infra 1.10"},
        )
        self.limit_servers(50)

    def limit_servers(self, count):
        self.admin.set_compute_quotas(self.project.id, instances=count, cores=-1, ram=-1, server_groups=-1)

    def call(self, method, path, body=None, retries=10):
        """Returns Magnum's answer, or None for what does not exist."""
        response = self._magnum.request(path, method, json=body, raise_exc=False)
        # Magnum cannot show a cluster in the moments before its groups are stored, or after they are removed.
        if method == "GET" and response.status_code == 400 and "master_count" in response.text and retries:
            time.sleep(1)
            return self.call(method, path, retries=retries - 1)
        if response.status_code == 404 and method in ("GET", "DELETE"):
            return None
        assert response.ok, f"{method} {path}: {response.text}"
        return response.json() if response.content else None

    def create_image(self, **properties):
        """Returns a copy of the clusters' image, with more properties."""
        model = self.cloud.image.find_image(IMAGE, ignore_missing=False)
        image = self.cloud.image.create_image(
            "candor",
            data=self.cloud.image.download_image(model).content,
            disk_format=model.disk_format,
            container_format=model.container_format,
            meta={"os_distro": model.os_distro, "kube_version": KUBE_TAG, **properties},
        )
        self._undo.callback(self.cloud.image.delete_image, image)
        return image

    def create_template(self, image=IMAGE, kube_tag=KUBE_TAG):
        body = {
            "name": "candor",
            "coe": "kubernetes",
            "image_id": image,
            "flavor_id": FLAVOR,
            "master_flavor_id": FLAVOR,
            "external_network_id": EXTERNAL_NETWORK,
            "master_lb_enabled": True,
            "network_driver": "calico",
            "dns_nameserver": DNS_SERVER,
            "labels": {"kube_tag": kube_tag},
        }
        template = self.call("POST", "/clustertemplates", body)
        self._undo.callback(self.call, "DELETE", f"/clustertemplates/{template['uuid']}")
        return template

    def create_cluster(self, template=None, bare_network=BARE_NETWORK, labels=None, **fields):
        template = template or self.create_template()
        labels = template["labels"] | (labels or {})
        if bare_network:
            network = self.cloud.network.create_network(name="candor")
            self._undo.callback(self.cloud.network.delete_network, network)
            # The endpoint is an address of this subnet, and those of two clusters must differ.
            cidr = f"10.{128 + secrets.randbelow(100)}.{secrets.randbelow(256)}.0/24"
            subnet = self.cloud.network.create_subnet(network_id=network.id, ip_version=4, cidr=cidr)
            fields |= {"fixed_network": network.id, "fixed_subnet": subnet.id}
            labels["master_lb_floating_ip_enabled"] = "False"
        body = {"name": "candor", "cluster_template_id": template["uuid"], "master_count": 1, "node_count": 1}
        cluster = Cluster(self, self.call("POST", "/clusters", body | fields | {"labels": labels})["uuid"])
        eventually(cluster.show, bool, "Magnum to store the cluster")
        self._undo.callback(cluster.remove)
        return cluster

    def servers(self, group=""):
        """Returns the servers, which are named after their group."""
        return [server for server in self.cloud.compute.servers() if f"-{group}" in server.name]

    def _remove_security_groups(self):
        for group in list(self.admin.network.security_groups(project_id=self.project.id)):
            self.admin.network.delete_security_group(group)


class Cluster:
    def __init__(self, tenant, uuid):
        self.tenant, self.uuid, self._path = tenant, uuid, f"/clusters/{uuid}"
        # Every reason that `show` has seen.
        self.reasons = set()

    def show(self):
        shown = self.tenant.call("GET", self._path)
        if shown:
            self.reasons.add(reason(shown))
        return shown

    def group(self, name):
        return self.tenant.call("GET", f"{self._path}/nodegroups/{name}")

    def groups(self):
        listed = self.tenant.call("GET", f"{self._path}/nodegroups")["nodegroups"]
        return {group["name"]: (group["status"], group["node_count"]) for group in listed if not group["is_default"]}

    def add(self, name, **fields):
        self.tenant.call("POST", f"{self._path}/nodegroups", {"name": name, "node_count": 1, **fields})

    def resize(self, name, count, **fields):
        self.tenant.call("POST", f"{self._path}/actions/resize", {"nodegroup": name, "node_count": count, **fields})

    def upgrade(self, template):
        body = {"cluster_template": template["uuid"], "max_batch_size": 1}
        self.tenant.call("POST", f"{self._path}/actions/upgrade", body)

    def drop(self, name):
        self.tenant.call("DELETE", f"{self._path}/nodegroups/{name}")

    def delete(self):
        self.tenant.call("DELETE", self._path)

    def remove(self):
        self.delete()
        eventually(self.show, lambda cluster: cluster is None, "the cluster to go")

    def completes(self):
        """Waits as `settles` does, but also suits a driver without the add-on, which may leave a reason."""
        eventually(self.show, lambda shown: shown["status"].endswith("_COMPLETE"), "the cluster to complete")

    def says(self, words, group=None):
        """Waits for words in the reason of the cluster, or of a group, and returns that record."""
        read = (lambda: self.group(group)) if group else self.show
        return eventually(read, lambda record: record and words in reason(record), f"a reason with {words!r}")

    def settles(self, groups=None):
        """Waits until the cluster is complete, gives no reason, and has these groups besides its first two."""
        groups = groups or {}

        def holds(seen):
            status, why, present = seen
            failures = [name for name in groups if present.get(name, ("",))[0].endswith("_FAILED")]
            assert not failures, [reason(self.group(name)) for name in failures]
            assert status != "CREATE_FAILED", why
            return status.endswith("_COMPLETE") and not why and present == groups

        def read():
            present, cluster = self.groups(), self.show()
            return cluster["status"], reason(cluster), present

        eventually(read, holds, f"a complete cluster with {groups}")
