"""The add-on comes and goes, and templates and clusters go on. The operator's commands change the installation."""

import subprocess

import pytest

from tenant import CREATE_TIMEOUT, DRIVER, HELM, eventually, reason

pytestmark = pytest.mark.disruptive


@pytest.fixture
def magnum(tenant, operator_command):
    """Runs a command by the name of its variable. It needs `tenant`, so that the add-on is back before the clean-up."""
    install = operator_command("MAGNUM_INSTALL")
    operator_command("MAGNUM_REMOVE")

    def change(variable):
        subprocess.run(operator_command(variable), shell=True, check=True)

    yield change
    subprocess.run(install, shell=True, check=True)


def test_a_new_template_does_not_name_the_add_on(tenant):
    template = tenant.create_template()
    tenant.create_cluster(template).settles()
    assert "candor" not in (template.get("driver") or "")


def test_a_template_from_before_the_installation_is_served(tenant, magnum):
    magnum("MAGNUM_REMOVE")
    template = tenant.create_template()
    magnum("MAGNUM_INSTALL")
    tenant.limit_servers(0)
    cluster = tenant.create_cluster(template)
    # Neither driver gives a reason for a group.
    cluster.says("Quota exceeded", group="default-master")


def test_a_cluster_is_finished_and_deleted_after_the_removal(tenant, magnum):
    tenant.limit_servers(0)
    cluster = tenant.create_cluster()
    cluster.says("Quota exceeded", group="default-master")
    magnum("MAGNUM_REMOVE")
    tenant.limit_servers(2)
    cluster.completes()
    cluster.remove()


def test_what_the_last_release_stored_works_after_the_upgrade_step_and_the_removal(tenant, magnum):
    magnum("MAGNUM_INSTALL_RELEASED")
    template = tenant.create_template()
    image = tenant.create_image(magnum_driver=f"candor_{'capi_helm_v1' if DRIVER == HELM else 'cluster_api_ubuntu'}")
    named = tenant.create_template(image.id)
    assert named["driver"].startswith("candor_")
    tenant.limit_servers(0)
    late = tenant.create_cluster(named, create_timeout=CREATE_TIMEOUT)
    assert late.says("create timeout")["status"] == "CREATE_FAILED"
    # On Magnum 23 with magnum-cluster-api, that release fails this one at once.
    other = tenant.create_cluster(template)
    eventually(other.show, reason, "a reason")

    magnum("MAGNUM_UPGRADE")
    assert "magnum_driver" not in tenant.cloud.image.get_image(image.id).properties
    other.remove()
    tenant.limit_servers(4)
    late.settles()
    assert late.show()["api_address"]
    other = tenant.create_cluster(template)
    other.settles()

    magnum("MAGNUM_REMOVE")
    late.resize("default-worker", 0)
    eventually(late.tenant.servers, lambda servers: len(servers) == 3, "the worker to go")
    late.delete()
    other.remove()
    late.remove()
    tenant.create_cluster(tenant.create_template(image.id)).completes()
