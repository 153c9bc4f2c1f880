"""candor-magnum-upgrade, on what the release 9569b08 stored."""

import http.server
import json
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from database import Database

LATE = "[Candor] Not ready within the create timeout of 60 min. QuotaExceeded: No room."


@pytest.fixture
def run(settings, tmp_path):
    def run(*arguments, more="", settings=settings):
        (tmp_path / "more.conf").write_text(more)
        command = [Path(sys.executable).parent / "candor-magnum-upgrade", *arguments]
        files = ["--config-file", settings, "--config-file", tmp_path / "more.conf"]
        return subprocess.run(command + files, capture_output=True, text=True)

    return run


def test_templates_lose_the_name_and_what_timed_out_is_awaited_again(run):
    late, later, refused, going = (Database("candor_capi_helm_v1") for _ in range(4))
    untouched = Database("k8s_capi_helm_v1")
    late.set(status="CREATE_FAILED", status_reason=f"The driver's. {LATE}")
    late.set("default-worker", status="CREATE_FAILED", status_reason=LATE)
    later.set(status="UPDATE_FAILED", status_reason="[Candor] Node group extra failed.")
    later.add("extra", status="CREATE_FAILED", status_reason=LATE)
    later.add("bad", status="CREATE_FAILED", status_reason="Helm failed: no")
    refused.set(status="CREATE_FAILED", status_reason="No such flavor.")
    going.set(status="DELETE_FAILED")
    going.set("default-worker", status="CREATE_FAILED", status_reason=LATE)

    assert late.uuid in run("--noimages", "--dry-run").stdout
    assert (late.status(), late.cluster().cluster_template.driver) == ("CREATE_FAILED", "candor_capi_helm_v1")

    assert run("--noimages").returncode == 0
    assert [db.cluster().cluster_template.driver for db in (late, untouched)] == [None, "k8s_capi_helm_v1"]
    assert late.shows() == late.shows("default-worker") == later.shows("extra") == ("CREATE_IN_PROGRESS", None)
    assert (later.status(), later.shows("bad")) == ("UPDATE_IN_PROGRESS", ("CREATE_FAILED", "Helm failed: no"))
    assert refused.shows() == ("CREATE_FAILED", "No such flavor.")
    assert (going.status(), going.status("default-worker")) == ("DELETE_FAILED", "CREATE_FAILED")

    again = run("--noimages", more="[drivers]\ndisabled_drivers = k8s_capi_helm_v1,other\ndefault_driver = candor_x\n")
    assert again.stdout.splitlines() == [
        "Still to do: take what was disabled for the add-on out of [drivers] disabled_drivers: k8s_capi_helm_v1.",
        "Still to do: [drivers] default_driver must not be candor_x.",
        "Done.",
    ]


class Cloud(http.server.BaseHTTPRequestHandler):
    """Keystone and Glance. It refuses to change the image `foreign`."""

    def do_POST(self):
        endpoint = {"interface": "public", "url": self.server.url}
        token = {"expires_at": "2099-01-01T00:00:00Z", "catalog": [{"type": "image", "endpoints": [endpoint]}]}
        self._answer({"token": token})

    def do_GET(self):
        url = urlsplit(self.path)
        if url.path != "/v2/images":
            links = [{"rel": "self", "href": f"{self.server.url}/v2"}]
            return self._answer({"versions": [{"id": "v2.9", "status": "CURRENT", "links": links}]})
        hidden = parse_qs(url.query)["os_hidden"] == ["True"]
        return self._answer({"images": [image for image in self.server.images if image["os_hidden"] == hidden]})

    def do_PATCH(self):
        (change,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        image = next(image for image in self.server.images if self.path.endswith(image["id"]))
        if image["id"] == "foreign":
            return self._answer({}, 403)
        assert change["op"] == "remove"
        del image[change["path"][1:]]
        return self._answer(image)

    def _answer(self, body, status=200):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("X-Subject-Token", "token")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def cloud():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Cloud) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.settings = (
            f"[keystone_auth]\nauth_type = v3password\nauth_url = {server.url}/v3\nuser_id = u\npassword = p\n"
        )
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def image(name, driver, hidden=False):
    return {"id": name, "os_hidden": hidden, "magnum_driver": driver}


def test_images_lose_the_name(run, cloud):
    cloud.images = [image("a", "candor_x"), image("b", "candor_x", hidden=True), image("c", "k8s_capi_helm_v1")]
    assert run("--dry-run", more=cloud.settings).stdout.count("no longer names candor_x") == 2
    assert all("magnum_driver" in image for image in cloud.images)
    assert run(more=cloud.settings).returncode == 0
    assert [image.get("magnum_driver") for image in cloud.images] == [None, None, "k8s_capi_helm_v1"]


def test_an_image_that_cannot_be_changed_is_an_error(run, cloud):
    cloud.images = [image("foreign", "candor_x")]
    result = run(more=cloud.settings)
    assert result.returncode == 1
    assert "The images are not done" in result.stderr
    assert "HTTP 403" in result.stderr


@pytest.mark.parametrize(
    ("content", "want"),
    [
        (None, "Failed to find some config files"),
        ("", "[database] connection is not set"),
        ("[database]\nconnection = sqlite://\n", "Magnum's database is unchanged"),
    ],
)
def test_bad_settings_are_named(run, tmp_path, content, want):
    if content is not None:
        (tmp_path / "magnum.conf").write_text(content)
    result = run(settings=tmp_path / "magnum.conf")
    assert (result.returncode, want in result.stderr, "Traceback" in result.stderr) == (1, True, False)
