import json
from typing import Any


class Client:
    _executable = "helm"
    _kubeconfig: str | None = None

    def _run(self, command: list[Any], **kwargs: Any) -> str:
        raise NotImplementedError

    def install_or_upgrade(self, name: str, chart: str, values: Any, *, namespace: str, **source: str | None) -> None:
        json.loads(self._run(["upgrade", name], process_input=json.dumps(values)))

    def uninstall_release(self, name: str, namespace: str) -> None:
        self._run(["uninstall", name])
