"""magnum-cluster-api's own words are the last Events of the Cluster and its OpenStackCluster, however old they are."""

import contextlib
from datetime import timedelta

from magnum_cluster_api import exceptions, objects

from candor_magnum import records
from candor_magnum.state import SUMMARY_SUFFIX, dig, parse_time
from candor_magnum.text import clean

# A controller that keeps failing tries again, and so repeats its Event, at least every 17 minutes.
CURRENT_FOR = timedelta(minutes=20)


def current_warnings(capi_cluster: objects.Cluster) -> list[str]:
    subjects: list[objects.NamespacedAPIObject] = [capi_cluster]
    with contextlib.suppress(exceptions.OpenStackClusterNotCreated):
        infrastructure = capi_cluster.openstack_cluster
        if not dig(infrastructure.obj, "status", "ready") or dig(infrastructure.obj, "metadata", "deletionTimestamp"):
            subjects.append(infrastructure)

    warnings = []
    for subject in subjects:
        for event in list(subject.events)[-1:]:
            seen = event.obj.get("lastTimestamp")
            current = seen and records.now() - parse_time(seen) <= CURRENT_FOR
            # Candor's summary is part of the cause already.
            if current and event.obj.get("type") == "Warning" and not event.name.endswith(SUMMARY_SUFFIX):
                warnings.append(clean(event.obj.get("message", "")))
    return warnings
