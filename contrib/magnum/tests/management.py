"""Puts a cluster's objects into a real API server, with the statuses that their controllers would give them."""

import base64
import gzip
import json

from candor_magnum import records, state
from candor_magnum.helm.release import SECRETS

VERSION = "v1.34.0"
IMAGE_ID = "11111111-2222-3333-4444-555555555555"
KINDS = {
    state.CLUSTERS: "Cluster",
    state.DEPLOYMENTS: "MachineDeployment",
    state.MACHINES: "Machine",
    state.CONTROL_PLANES: "KubeadmControlPlane",
    state.OPENSTACK_CLUSTERS: "OpenStackCluster",
    state.OPENSTACK_MACHINES: "OpenStackMachine",
    state.EVENTS: "Event",
    SECRETS: "Secret",
}


def timestamp():
    return records.now().strftime("%Y-%m-%dT%H:%M:%SZ")


def condition(kind, reason=None, message="Fine.", **more):
    """True without a reason, and False with one."""
    status = "False" if reason else "True"
    return {
        "type": kind,
        "status": status,
        "reason": reason or "Ready",
        "message": message,
        "lastTransitionTime": timestamp(),
        **more,
    }


def problem(reason, message, kind="Ready"):
    return condition(kind, reason, message, severity="Warning")


def reference(name):
    return {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "OpenStackMachine", "name": name}


class Objects:
    def __init__(self, admin, namespace, cluster, group_label):
        self.admin, self.namespace, self.cluster, self.group_label = admin, namespace, cluster, group_label
        admin.post(admin.server + "/api/v1/namespaces", json={"metadata": {"name": namespace}})

    def url(self, resource, name=""):
        return f"{self.admin.server}/{resource.api}/namespaces/{self.namespace}/{resource.plural}/{name}".rstrip("/")

    def names(self, resource):
        return [item["metadata"]["name"] for item in self.admin.get(self.url(resource)).json()["items"]]

    def delete(self, resource, name):
        self.admin.delete(self.url(resource, name)).raise_for_status()

    def apply(self, resource, name, labels=None, annotations=None, status=None, **body):
        metadata = {
            "name": name,
            "labels": {state.CLUSTER_LABEL: self.cluster, **(labels or {})},
            "annotations": annotations or {},
        }
        head = {"apiVersion": resource.api.partition("/")[2], "kind": KINDS[resource], "metadata": metadata}
        generation = self._patch(self.url(resource, name), head | body)["metadata"].get("generation")
        if status:
            observed = {"observedGeneration": generation} if "replicas" in status else {}
            given = {field: value for field, value in (observed | status).items() if value is not None}
            self._patch(self.url(resource, name) + "/status", head | {"status": given})

    def _patch(self, url, body):
        headers = {"Content-Type": "application/apply-patch+yaml"}
        response = self.admin.patch(url, json=body, headers=headers, params={"fieldManager": "test", "force": "true"})
        assert response.ok, response.text
        return response.json()

    def get(self, resource, name):
        return self.admin.get(self.url(resource, name)).json()

    def merge(self, resource, name, **change):
        url = self.url(resource, name) + ("/status" if "status" in change else "")
        self.admin.patch(url, json=change, headers={"Content-Type": "application/merge-patch+json"}).raise_for_status()

    def owner_name(self, group):
        return f"{self.cluster}-{'control-plane' if group == 'default-master' else group}"

    def machine_name(self, group, number):
        # Where clusters share a namespace, names must differ.
        return f"{self.cluster}-{group}-{number}" if self.namespace == "magnum-system" else f"{group}-{number}"

    def capi_cluster(self, ready=True, **spec):
        self.apply(
            state.CLUSTERS, self.cluster, spec={"controlPlaneEndpoint": {"host": "127.0.0.2", "port": 6443}} | spec
        )
        self.reconcile(ready)

    def reconcile(self, ready=True, failure=None):
        """Does what Cluster API does to the Cluster's status once it has seen its spec."""
        generation = self.get(state.CLUSTERS, self.cluster)["metadata"]["generation"]
        reason = None if ready else "Waiting"
        conditions = [condition(kind, reason) for kind in ("Ready", "InfrastructureReady", "ControlPlaneReady")]
        topology = ("ReconcileFailed", failure) if failure else ()
        conditions.append(condition("TopologyReconciled", *topology, observedGeneration=generation))
        self.merge(state.CLUSTERS, self.cluster, status={"conditions": conditions})

    def group(self, group, *problems, annotations=None, version=VERSION, **status):
        """Gives the group one Machine for each argument: None if it is ready, or its OpenStackMachine's condition.

        What the drivers read says that all is well, as it does once the Machines exist.
        """
        size = len(problems)
        labels = {state.CONTROL_PLANE_LABEL: ""} if group == "default-master" else {self.group_label: group}
        status = {"replicas": size, "upToDateReplicas": size, "readyReplicas": problems.count(None)} | status
        for number, said in enumerate(problems):
            self.machine(self.machine_name(group, number), labels, said, version)
        if group == "default-master":
            healthy = ("MachinesReady", "Ready", "EtcdClusterHealthy", "ControlPlaneComponentsHealthy")
            status = {"ready": True, "updatedReplicas": size, "conditions": list(map(condition, healthy))} | status
            spec = {"replicas": size, "version": version}
            self.apply(state.CONTROL_PLANES, self.owner_name(group), spec=spec, status=status)
        else:
            spec = {"replicas": size, "template": {"metadata": {"labels": labels}, "spec": {"version": version}}}
            status = {"phase": "Running"} | status
            self.apply(state.DEPLOYMENTS, self.owner_name(group), labels, annotations, spec=spec, status=status)

    def remove_group(self, group, machines=0):
        self.delete(state.DEPLOYMENTS, self.owner_name(group))
        for number in range(machines):
            self.delete(state.MACHINES, self.machine_name(group, number))

    def machine(self, name, labels, said, version):
        mirrored = (
            condition("Ready", "NotReady", f"* {said['type']}: {said['message']}") if said else condition("Ready")
        )
        spec = {
            "clusterName": self.cluster,
            "version": version,
            "bootstrap": {"dataSecretName": "data"},
            "infrastructureRef": reference(f"{name}-infra"),
        }
        server = {} if said else {"providerID": f"openstack:///server-of-{name}"}
        self.apply(state.MACHINES, name, labels, spec=spec | server, status={"conditions": [mirrored]})
        spec = {"flavor": "small", "image": {"id": IMAGE_ID}}
        status = {"conditions": [said or condition("Ready")]}
        self.apply(state.OPENSTACK_MACHINES, f"{name}-infra", labels, spec=spec, status=status)

    def infrastructure(self, said=None):
        spec = {"identityRef": {"name": "cloud", "cloudName": "openstack"}}
        status = {"ready": said is None, "conditions": [said or condition("Ready")]}
        self.apply(state.OPENSTACK_CLUSTERS, self.cluster, spec=spec, status=status)

    def summary(self, reason, message, kind="Warning"):
        self.event("zz-machines", "cluster.x-k8s.io/v1beta1", "Cluster", type=kind, reason=reason, message=message)

    def event(self, suffix, api, kind, **fields):
        involved = {"apiVersion": api, "kind": kind, "name": self.cluster, "namespace": self.namespace}
        self.apply(
            state.EVENTS, f"{self.cluster}.{suffix}", involvedObject=involved, lastTimestamp=timestamp(), **fields
        )


class Helm:
    """Keeps revisions as Helm does, and makes a MachineDeployment without Machines for each group."""

    def __init__(self, objects):
        self.objects, self.runs, self.version = objects, [], 0
        self.deployed = None
        # Each is called in place of a run's work, once, and returns its stderr.
        self.mishaps = []

    def __call__(self, _executable, verb, *_arguments, check_exit_code, process_input="null"):
        values = json.loads(process_input)
        self.runs.append(verb)
        if verb == "uninstall":
            for name in self.objects.names(SECRETS):
                self.objects.delete(SECRETS, name)
            return "uninstalled", ""
        if self._latest_status().startswith("pending"):
            return "", "Error: UPGRADE FAILED: another operation is in progress\n"
        if self.mishaps:
            return "", self.mishaps.pop(0)(values)
        before, after = self.sizes(), {group["name"]: group["machineCount"] for group in values["nodeGroups"]}
        for name in before.keys() - after.keys():
            self.objects.remove_group(name)
        for name in after.keys() - before.keys():
            self.objects.group(name)
        self.record(values, "deployed")
        self.deployed = values
        return "{}", "WARNING: the kubeconfig is readable by others\n"

    def sizes(self):
        return {group["name"]: group["machineCount"] for group in (self.deployed or {}).get("nodeGroups", [])}

    def record(self, values, status):
        self.version += 1
        content = gzip.compress(json.dumps({"config": values, "info": {"status": status}}).encode())
        labels = {"owner": "helm", "name": self.objects.cluster, "status": status, "version": str(self.version)}
        data = {"release": base64.b64encode(base64.b64encode(content)).decode()}
        self.objects.apply(SECRETS, f"v{self.version}", labels, data=data)

    def _latest_status(self):
        secret = self.objects.admin.get(self.objects.url(SECRETS, f"v{self.version}")).json()
        if "data" not in secret:
            return ""
        return json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))["info"][
            "status"
        ]
