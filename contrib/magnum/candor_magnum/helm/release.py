"""A release's history, from the Secrets in which Helm keeps it."""

import base64
import gzip
import json
from dataclasses import dataclass

from candor_magnum.kube import Kube, Object, Resource

SECRETS = Resource("api/v1", "secrets")
INTERRUPTED = "Interrupted: the conductor that ran Helm has stopped."


@dataclass(frozen=True)
class Revision:
    secret: Object
    content: Object

    @property
    def values(self) -> Object:
        return self.content.get("config") or {}

    @property
    def pending(self) -> bool:
        return str(self.content["info"]["status"]).startswith("pending-")

    @property
    def interrupted(self) -> bool:
        return self.pending or self.content["info"].get("description") == INTERRUPTED


@dataclass(frozen=True)
class Release:
    latest: Revision | None
    # The last revision that Helm completed.
    deployed: Revision | None

    @property
    def values(self) -> Object:
        return self.deployed.values if self.deployed else {}

    @property
    def groups(self) -> dict[str, Object]:
        return {entry["name"]: entry for entry in self.values.get("nodeGroups") or []}


def read(kube: Kube, name: str) -> Release:
    # A revision holds the whole chart, so only two are fetched.
    history = [item["metadata"] for item in kube.select(SECRETS, f"owner=helm,name={name}", metadata_only=True)]
    history.sort(key=lambda item: int(item["labels"]["version"]), reverse=True)
    latest = next((item["name"] for item in history), None)
    deployed = next((item["name"] for item in history if item["labels"]["status"] == "deployed"), None)
    revisions = {secret: _fetch(kube, secret) for secret in {latest, deployed} if secret}
    return Release(revisions.get(latest), revisions.get(deployed))


def mark_interrupted(kube: Kube, revision: Revision) -> None:
    """Fails a pending revision, which otherwise makes Helm refuse every upgrade. Its values stay for the next try."""
    content = {**revision.content, "info": {**revision.content["info"], "status": "failed", "description": INTERRUPTED}}
    metadata = revision.secret["metadata"]
    metadata = {**metadata, "labels": {**metadata["labels"], "status": "failed"}}
    encoded = base64.b64encode(base64.b64encode(gzip.compress(json.dumps(content).encode())))
    kube.replace(SECRETS, {**revision.secret, "metadata": metadata, "data": {"release": encoded.decode()}})


def _fetch(kube: Kube, name: str) -> Revision | None:
    secret = kube.get(SECRETS, name)
    if secret is None:
        return None
    return Revision(secret, json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"])))))
