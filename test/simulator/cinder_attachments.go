package simulator

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

type attachment struct {
	resource
	VolumeID string `json:"volume_id"`
	ServerID string `json:"instance"`
	Status   string `json:"status"`

	volume           *volume
	deleteWithServer bool
}

type attachmentSummary struct {
	ID           string `json:"id"`
	AttachmentID string `json:"attachment_id"`
	VolumeID     string `json:"volume_id"`
	ServerID     string `json:"server_id"`
}

var attachmentKind = kind[*attachment]{
	"/v3/attachments", "attachment", "attachments", func(r *region) *table[*attachment] { return &r.attachments },
	func(id string) *reply {
		return itemNotFound("Volume attachment could not be found with filter: attachment_id = %s.", id)
	},
}

func attachmentRoutes() routes {
	all := attachmentKind.routes((*call).createAttachment, nil, func(c *call, a *attachment) *reply {
		if s := c.servers.byID[a.ServerID]; s != nil && s.deleted.IsZero() && a.Status == "attached" {
			return novaError(http.StatusConflict, "ConflictNovaUsingAttachment: Detach volume from instance %s using the Compute API", s.ID)
		}
		c.detach(a)
		return wrapped(http.StatusOK, "attachments", orEmpty(a.volume.attachments))
	})
	all["GET /v3/attachments/detail"] = all["GET /v3/attachments"]
	all["POST /v3/attachments/{id}/action"] = attachmentKind.with(func(_ *call, a *attachment) *reply {
		a.complete()
		return done(http.StatusNoContent)
	})
	for pattern, handle := range all {
		all[pattern] = func(c *call) *reply {
			if c.microversion < 27 {
				return itemNotFound("API version 3.%d is not supported on this method.", c.microversion)
			}
			return handle(c)
		}
	}
	return all
}

func (c *call) createAttachment() *reply {
	var asked struct {
		VolumeID string `json:"volume_uuid"`
		ServerID string `json:"instance_uuid"`
	}
	if refusal := decode(c, "attachment", &asked); refusal != nil {
		return refusal
	}
	v, ok := c.volumes.find(c, asked.VolumeID)
	if !ok {
		return volumeKind.notFound(asked.VolumeID)
	}
	if reason := v.whyNotAttachable(); reason != "" {
		return badRequest("Invalid volume: %s", reason)
	}
	return attachmentKind.show(http.StatusOK, c.reserve(v, asked.ServerID))
}

func (v *volume) whyNotAttachable() string {
	switch {
	case strings.HasPrefix(v.Status, "error"):
		return fmt.Sprintf("Volume attachments can not be created if the volume is in an error state. The Volume %s currently has a status of: %s ", v.ID, v.Status)
	case v.Status == "available" || (v.Multiattach && v.Status == "in-use"):
		return ""
	}
	return fmt.Sprintf("Volume %s status must be available or downloading to reserve, but the current status is %s.", v.ID, v.Status)
}

func (r *region) reserve(v *volume, serverID string) *attachment {
	a := r.attachments.add(&attachment{resource: r.cloud.newResource(v.owner, ""), VolumeID: v.ID, ServerID: serverID, Status: "reserved", volume: v})
	v.attachments = append(v.attachments, a)
	v.setStatus("reserved")
	if s := r.servers.byID[serverID]; s != nil {
		s.attachments = append(s.attachments, a)
	}
	return a
}

func (a *attachment) complete() {
	if a.Status != "attached" {
		a.Status = "attached"
		a.volume.Attachments = append(a.volume.Attachments, attachmentSummary{a.VolumeID, a.ID, a.VolumeID, a.ServerID})
		a.volume.setStatus("in-use")
	}
}

func (r *region) detach(a *attachment) {
	v := a.volume
	r.attachments.remove(a)
	v.attachments = without(v.attachments, a)
	v.Attachments = slices.DeleteFunc(v.Attachments, func(s attachmentSummary) bool { return s.AttachmentID == a.ID })
	if len(v.attachments) == 0 && (v.Status == "in-use" || v.Status == "reserved") {
		v.setStatus("available")
	}
	if s := r.servers.byID[a.ServerID]; s != nil {
		s.attachments = without(s.attachments, a)
	}
}
