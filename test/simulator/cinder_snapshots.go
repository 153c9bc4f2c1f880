package simulator

import "net/http"

type volumeSnapshot struct {
	resource
	VolumeID string `json:"volume_id"`
	Status   string `json:"status"`
	Size     int    `json:"size"`
}

var snapshotKind = kind[*volumeSnapshot]{
	"/v3/snapshots", "snapshot", "snapshots", func(r *region) *table[*volumeSnapshot] { return &r.snapshots },
	func(id string) *reply { return itemNotFound("Snapshot %s could not be found.", id) },
}

func snapshotRoutes() routes {
	all := snapshotKind.routes((*call).createSnapshot, nil, func(c *call, s *volumeSnapshot) *reply {
		c.snapshots.remove(s)
		return done(http.StatusAccepted)
	})
	all["GET /v3/snapshots/detail"] = all["GET /v3/snapshots"]
	return all
}

func (c *call) createSnapshot() *reply {
	var asked struct {
		volumeSnapshot
		Force bool
	}
	if refusal := decode(c, "snapshot", &asked); refusal != nil {
		return refusal
	}
	v, ok := c.volumes.find(c, asked.VolumeID)
	if !ok {
		return volumeKind.notFound(asked.VolumeID)
	}
	if allowed := v.Status == "available" || (v.Status == "in-use" && (asked.Force || c.microversion >= 66)); !allowed {
		return badRequest("Invalid volume: Volume %s status must be available, but current status is: %s.", v.ID, v.Status)
	}
	s := c.snapshots.add(&volumeSnapshot{c.newResource(v.owner, asked.Name), v.ID, "creating", v.Size})
	c.after(0, func() { s.Status = "available" })
	return snapshotKind.show(http.StatusAccepted, s)
}
