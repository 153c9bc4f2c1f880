"""Magnum's records over rows in memory: each object is a copy, and saves only what was assigned."""

import uuid
from datetime import datetime, timezone

START = datetime(2030, 1, 1, tzinfo=timezone.utc)


class Record:
    def __init__(self, database, row):
        vars(self).update(row, _database=database, _row=row, _assigned=set())

    def __setattr__(self, name, value):
        vars(self)[name] = value
        self._assigned.add(name)

    def save(self):
        self._row.update({name: getattr(self, name) for name in self._assigned})
        self._database.writes.append(dict(self._row))
        self.obj_reset_changes()

    def refresh(self):
        for name, value in self._row.items():
            if getattr(self, name) != value:
                setattr(self, name, value)

    def obj_reset_changes(self):
        self._assigned.clear()

    def destroy(self):
        del self._database.rows[self.name]


class Cluster(Record):
    @property
    def nodegroups(self):
        return [Record(self._database, row) for row in self._database.rows.values()]

    @property
    def default_ng_master(self):
        return self._database.group("default-master")

    @property
    def default_ng_worker(self):
        return self._database.group("default-worker")

    def get_by_uuid(self, context, uuid):
        return self._database.cluster()


class Database:
    """One cluster that is being created, with a control plane of one and two workers."""

    def __init__(self):
        name = uuid.uuid4().hex[:10]
        self.rows, self.writes = {}, []
        self.row = self._row(
            name, stack_id=f"kube-{name}", project_id=name, create_timeout=60, health_status_reason=None
        )
        self.add("default-master", role="master", is_default=True)
        self.add("default-worker", node_count=2, is_default=True)

    def cluster(self):
        return Cluster(self, self.row)

    def group(self, name):
        return Record(self, self.rows[name])

    def add(self, name, **fields):
        defaults = {
            "id": len(self.rows),
            "role": "worker",
            "is_default": False,
            "node_count": 1,
            "max_node_count": None,
        }
        self.rows[name] = self._row(name, **defaults | fields)
        return self.group(name)

    def shows(self, group=None):
        row = self.rows[group] if group else self.row
        return row["status"], row["status_reason"]

    @staticmethod
    def _row(name, **fields):
        row = {"uuid": str(uuid.uuid4()), "name": name, "created_at": START, "labels": {}}
        return row | {"status": "CREATE_IN_PROGRESS", "status_reason": None} | fields
