"""Runs Helm, and notices its failures also when its exit status is lost."""

from typing import Any

from magnum.common import utils
from magnum_capi_helm import helm

from candor_magnum.text import Explained, clean


class HelmFailed(Explained):
    pass


class Client(helm.Client):
    def _run(self, command: list[Any], **kwargs: Any) -> Any:
        # The parent of several conductor workers reaps every child, so there each exit status reads as 0.
        kubeconfig = ["--kubeconfig", self._kubeconfig] if self._kubeconfig else []
        stdout, stderr = utils.execute(self._executable, *command, *kubeconfig, check_exit_code=False, **kwargs)
        _, failed, message = f"\n{stderr}".partition("\nError: ")
        if command[0] == "uninstall" and message.rstrip().endswith("release: not found"):
            return stdout
        if failed or not stdout:
            raise HelmFailed(f"Helm failed: {clean(message) or 'it ended without a message.'}")
        return stdout
