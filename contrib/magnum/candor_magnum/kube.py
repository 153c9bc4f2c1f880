"""Requests to the management cluster, over the base driver's own session."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import requests

from candor_magnum.text import Explained

Object = dict[str, Any]

TIMEOUT_SECONDS = 10
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


class KubeError(Explained):
    """A request that may succeed later."""


class Unreachable(KubeError):
    def __init__(self, why: str) -> None:
        super().__init__(f"The management cluster cannot be reached: {why}.")


class Refused(KubeError):
    def __init__(self, request: str, status: int) -> None:
        super().__init__(f"The management cluster answered HTTP {status} to {request}.")
        self.status = status


@dataclass(frozen=True)
class Resource:
    api: str
    plural: str


@dataclass(frozen=True)
class Kube:
    """One namespace of the management cluster. Every method raises KubeError and nothing else."""

    session: requests.Session
    server: str
    namespace: str

    def ping(self) -> None:
        """Raises Unreachable unless the API server answers."""
        try:
            self._send("GET", "/version", "the version")
        except Refused as error:
            if error.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise Unreachable(f"it answers HTTP {error.status}") from error

    def get(self, resource: Resource, name: str) -> Object | None:
        try:
            return self._request("GET", resource, name)
        except Refused as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def select(self, resource: Resource, selector: str, *, metadata_only: bool = False) -> list[Object]:
        headers = _METADATA_ONLY if metadata_only else None
        return self._request("GET", resource, params={"labelSelector": selector}, headers=headers).get("items") or []

    def create(self, resource: Resource, body: Object) -> None:
        self._request("POST", resource, json=body)

    def replace(self, resource: Resource, body: Object) -> None:
        self._request("PUT", resource, body["metadata"]["name"], json=body)

    def patch(self, resource: Resource, name: str, change: Object) -> None:
        self._request("PATCH", resource, name, json=change, headers={"Content-Type": "application/merge-patch+json"})

    def delete(self, resource: Resource, read: Object) -> None:
        """Deletes the object unless it has changed since it was read."""
        preconditions = {key: read["metadata"][key] for key in ("uid", "resourceVersion")}
        self._request("DELETE", resource, read["metadata"]["name"], json={"preconditions": preconditions})

    def _request(self, method: str, resource: Resource, name: str = "", **options: Any) -> Object:
        path = f"/{resource.api}/namespaces/{self.namespace}/{resource.plural}/{name}".rstrip("/")
        return self._send(method, path, resource.plural, **options)

    def _send(self, method: str, path: str, subject: str, **options: Any) -> Object:
        try:
            response = self.session.request(method, self.server.rstrip("/") + path, timeout=TIMEOUT_SECONDS, **options)
        except requests.Timeout as error:
            raise Unreachable("the request timed out") from error
        except OSError as error:
            raise Unreachable("the connection failed") from error
        if response.status_code == HTTPStatus.UNAUTHORIZED:
            raise Unreachable("it rejects Magnum's credentials")
        if not response.ok:
            raise Refused(f"{method} {subject}", response.status_code)
        try:
            return dict(response.json())
        except (ValueError, TypeError) as error:
            raise Unreachable("the answer is not from Kubernetes") from error
