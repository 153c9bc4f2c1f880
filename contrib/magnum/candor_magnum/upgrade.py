"""candor-magnum-upgrade: puts right what Candor 9569b08 stored. It is safe to run again.

That release had drivers of its own, which templates and images name, and it failed what had timed out.
"""

import sys
from collections.abc import Iterator

import openstack
from keystoneauth1.exceptions import ClientException
from magnum.common import context, exception, keystone
from magnum.conf import CONF
from magnum.db.sqlalchemy import models
from openstack.exceptions import SDKException
from oslo_config import cfg
from oslo_db.exception import DBError
from oslo_db.sqlalchemy import enginefacade
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

OLD_PREFIX = "candor_"
REPLACED_DRIVERS = ("k8s_capi_helm_", "k8s_cluster_api_")
TIMED_OUT = "[Candor] Not ready within the create timeout"
IMAGE_PROPERTY = "magnum_driver"

OPTIONS = [
    cfg.BoolOpt("dry-run", default=False, help="Print the changes, and make none."),
    cfg.BoolOpt("images", default=True, help="Also change Glance's images, as Magnum's service user."),
]


def main(arguments: list[str] | None = None) -> int:
    try:
        CONF.register_cli_opts(OPTIONS)
        CONF(arguments, project="magnum", prog="candor-magnum-upgrade", description=__doc__)
        # Its default is a new SQLite file.
        source = CONF.get_location("connection", "database")
        if not (source and source.location.is_user_controlled):
            return _error("[database] connection is not set. Name Magnum's settings with --config-file.")
        _upgrade_database(CONF.dry_run)
    except cfg.Error as error:
        return _error(str(error))
    except (DBError, SQLAlchemyError) as error:
        return _error(f"Magnum's database is unchanged: {error}")
    try:
        if CONF.images:
            _upgrade_images(_connect(), CONF.dry_run)
    except (ClientException, SDKException, exception.MagnumException) as error:
        return _error(f"The images are not done: {error}\nRun this again, or use --noimages and change them yourself.")
    for advice in _advice_on_settings():
        print(advice)
    print("Nothing was changed: this was a dry run." if CONF.dry_run else "Done.")
    return 0


def _error(message: str) -> int:
    print(f"Error: {message}", file=sys.stderr)
    return 1


def _upgrade_database(dry_run: bool) -> None:
    """Magnum's API refuses to change a template that has clusters, so this writes to the tables."""
    with Session(enginefacade.writer.get_engine()) as session:
        changes = [*_unname_templates(session), *_reopen_clusters(session)]
        if not dry_run:
            session.commit()
    for change in changes:
        print(change)


def _unname_templates(session: Session) -> Iterator[str]:
    """Without a name Magnum picks the driver by the image's distribution, whichever project is installed."""
    for template in session.query(models.ClusterTemplate).all():
        if (template.driver or "").startswith(OLD_PREFIX):
            yield f"Template {template.uuid} no longer names {template.driver}."
            template.driver = None


def _reopen_clusters(session: Session) -> Iterator[str]:
    reopened = {"CREATE_FAILED": "CREATE_IN_PROGRESS", "UPDATE_FAILED": "UPDATE_IN_PROGRESS"}
    for cluster in session.query(models.Cluster).all():
        if cluster.status.startswith("DELETE_"):
            continue
        groups = session.query(models.NodeGroup).filter_by(cluster_id=cluster.uuid, status="CREATE_FAILED")
        late = [group for group in groups if TIMED_OUT in (group.status_reason or "")]
        for group in late:
            group.status, group.status_reason = "CREATE_IN_PROGRESS", None
            yield f"Node group {group.uuid} of cluster {cluster.uuid} had timed out, and is awaited again."
        if cluster.status in reopened and (late or TIMED_OUT in (cluster.status_reason or "")):
            cluster.status, cluster.status_reason = reopened[cluster.status], None
            yield f"Cluster {cluster.uuid} had timed out, and is now {cluster.status}."


def _connect() -> openstack.connection.Connection:
    return openstack.connection.Connection(
        session=keystone.KeystoneClientV3(context.make_admin_context()).session,
        region_name=CONF.glance_client.region_name,
        interface=CONF.glance_client.endpoint_type,
    )


def _upgrade_images(cloud: openstack.connection.Connection, dry_run: bool) -> None:
    # Glance lists hidden images only apart from the others.
    for hidden in (False, True):
        for image in list(cloud.image.images(visibility="all", is_hidden=hidden)):
            name = (image.properties or {}).get(IMAGE_PROPERTY, "")
            if not name.startswith(OLD_PREFIX):
                continue
            if not dry_run:
                cloud.image.patch(
                    f"/images/{image.id}",
                    json=[{"op": "remove", "path": f"/{IMAGE_PROPERTY}"}],
                    headers={"Content-Type": "application/openstack-images-v2.1-json-patch"},
                    raise_exc=True,
                )
            print(f"Image {image.id} no longer names {name}.")


def _advice_on_settings() -> Iterator[str]:
    if disabled := [name for name in CONF.drivers.disabled_drivers if name.startswith(REPLACED_DRIVERS)]:
        names = ", ".join(disabled)
        yield f"Still to do: take what was disabled for the add-on out of [drivers] disabled_drivers: {names}."
    # Magnum 20 has no such setting.
    if "default_driver" in CONF.drivers and (CONF.drivers.default_driver or "").startswith(OLD_PREFIX):
        yield f"Still to do: [drivers] default_driver must not be {CONF.drivers.default_driver}."
