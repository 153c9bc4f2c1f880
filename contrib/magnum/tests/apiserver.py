"""A real kube-apiserver, with the CRDs of Cluster API and CAPO and no controller."""

import base64
import time

import pytest
import requests

RBAC = "/apis/rbac.authorization.k8s.io/v1"
CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def wait_for(holds, what):
    for _ in range(600):
        if holds():
            return
        time.sleep(0.1)
    pytest.fail(f"Gave up waiting for {what}.")


class Server:
    def __init__(self, kubeconfig, folder):
        self.kubeconfig, self._folder = kubeconfig, folder
        self._url = kubeconfig["clusters"][0]["cluster"]["server"].rstrip("/")
        for name, data in (kubeconfig["clusters"][0]["cluster"] | kubeconfig["users"][0]["user"]).items():
            if name.endswith("-data"):
                (folder / name).write_bytes(base64.b64decode(data))
        self.admin = self.session()

    def session(self, user=None):
        session = requests.Session()
        session.server, session.trust_env = self._url, False
        session.verify = str(self._folder / "certificate-authority-data")
        session.cert = (str(self._folder / "client-certificate-data"), str(self._folder / "client-key-data"))
        if user:
            session.headers["Impersonate-User"] = user
        return session

    def grant(self, user, role):
        body = {
            "metadata": {"name": f"{user}-{role['metadata']['name']}"},
            "roleRef": {"kind": "ClusterRole", "name": role["metadata"]["name"]},
            "subjects": [{"kind": "User", "name": user}],
        }
        self.admin.post(f"{self._url}{RBAC}/clusterroles", json=role)
        self.admin.post(f"{self._url}{RBAC}/clusterrolebindings", json=body).raise_for_status()
        rule = role["rules"][0]
        access = {"group": rule["apiGroups"][0], "resource": rule["resources"][0], "verb": rule["verbs"][0]}
        review = {"spec": {"user": user, "resourceAttributes": access}}
        reviews = f"{self._url}/apis/authorization.k8s.io/v1/subjectaccessreviews"
        wait_for(lambda: self.admin.post(reviews, json=review).json()["status"]["allowed"], f"the rights of {user}")

    def allow_any_field(self, resource, kind):
        """The drivers read v1beta1, the add-on v1beta2. Nothing converts here, so objects have both sets of fields."""
        url = f"{self._url}{CRDS}/{resource.plural}.{resource.api.split('/')[1]}"
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        patch = [
            {"op": "replace", "path": f"/spec/versions/{index}/schema/openAPIV3Schema", "value": schema}
            for index in range(len(self.admin.get(url).json()["spec"]["versions"]))
        ]
        self.admin.patch(url, json=patch, headers={"Content-Type": "application/json-patch+json"}).raise_for_status()
        probe = {"apiVersion": resource.api.partition("/")[2], "kind": kind, "metadata": {"name": "probe"}, "any": 1}
        objects = f"{self._url}/{resource.api}/namespaces/default/{resource.plural}?dryRun=All"
        wait_for(lambda: "any" in self.admin.post(objects, json=probe).json(), f"the schema of {kind}")
