package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Volume is a Cinder volume.
type Volume struct {
	ID, Name, Status string
	Description      string
	Size             int
	Type             string `json:"volume_type"`
	Multiattach      bool
	Stamp            Stamp                           `json:"metadata"`
	CreatedAt        gophercloud.JSONRFC3339MilliNoZ `json:"created_at"`
	Attachments      []struct {
		ServerID string `json:"server_id"`
	}
	// Restored is set if a backup was restored into it. That also brings back the old volume's description and stamp.
	Restored bool `json:"-"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (v *Volume) UnmarshalJSON(data []byte) error {
	type plain Volume
	var origin struct {
		Metadata struct {
			Backup string `json:"src_backup_id"`
		}
	}
	err := errors.Join(json.Unmarshal(data, (*plain)(v)), json.Unmarshal(data, &origin))
	v.Restored = origin.Metadata.Backup != ""
	return err
}

// Created is when the volume was made, on Cinder's clock.
func (v *Volume) Created() time.Time { return time.Time(v.CreatedAt) }

func cinder(what, otherwise, resource, path string) request {
	return request{Call: cause.Call{Service: cause.Cinder, What: what, Otherwise: otherwise}, resource: resource, verb: "get", method: http.MethodGet, path: path}
}

// VolumesNamed returns the volumes with exactly this name, oldest first.
func (c *Connection) VolumesNamed(ctx context.Context, name string) ([]Volume, error) {
	found, err := all[Volume](ctx, c, cinder("to list volumes", "", "volume", "volumes/detail?name="+url.QueryEscape(name)), "volumes")
	found = slices.DeleteFunc(found, func(v Volume) bool { return v.Name != name })
	slices.SortFunc(found, func(a, b Volume) int { return cmp.Or(a.Created().Compare(b.Created()), cmp.Compare(a.ID, b.ID)) })
	return found, err
}

// Volume returns nil if Cinder itself says that it has no such volume.
func (c *Connection) Volume(ctx context.Context, id string) (*Volume, error) {
	return optional(one[Volume](ctx, c, cinder("to show the volume", "", "volume", pathOf("volumes", id)), "volume"))
}

// EachVolumePage visits the project's volumes, newest first, until visit returns false.
func (c *Connection) EachVolumePage(ctx context.Context, visit func([]Volume) bool) error {
	return pages(ctx, c, cinder("to list volumes", "", "volume", "volumes/detail").everything(), "volumes", visit)
}

// CreateVolume starts the creation of a volume.
func (c *Connection) CreateVolume(ctx context.Context, options volumes.CreateOpts) (*Volume, error) {
	r, err := cinder("the volume", api.VolumeCreateFailedReason, "volume", "volumes").creating(options.ToVolumeCreateMap)
	if err != nil {
		return nil, err
	}
	return one[Volume](ctx, c, r, "volume")
}

// DeleteVolume starts the deletion. It leaves snapshots alone, and Cinder refuses while there are any.
func (c *Connection) DeleteVolume(ctx context.Context, id string) error {
	return c.remove(ctx, cinder("to delete the volume", api.VolumeDeleteFailedReason, "volume", pathOf("volumes", id)))
}

// Attachment ties a volume to a server. A volume does not show one that is only reserved.
type Attachment struct {
	ID, Status string
	VolumeID   string `json:"volume_id"`
	ServerID   string `json:"instance"`
}

func attachmentRequest(what, path string) request {
	r := cinder(what, api.VolumeCreateFailedReason, "volume_attachment", path)
	r.microversion = "3.27"
	return r
}

// AttachmentsOf lists a volume's attachments.
func (c *Connection) AttachmentsOf(ctx context.Context, volumeID string) ([]Attachment, error) {
	found, err := all[Attachment](ctx, c, attachmentRequest("to list attachments", "attachments?volume_id="+url.QueryEscape(volumeID)), "attachments")
	return slices.DeleteFunc(found, func(a Attachment) bool { return a.VolumeID != volumeID }), err
}

// DeleteAttachment releases a reservation at once.
func (c *Connection) DeleteAttachment(ctx context.Context, id string) error {
	r := attachmentRequest("to release the volume's reservation", pathOf("attachments", id))
	r.answersDelete = true
	return c.remove(ctx, r)
}

// VolumeFault returns Cinder's explanation for a volume in error, or "" if it gives none.
func (c *Connection) VolumeFault(ctx context.Context, id string) string {
	r := cinder("to list messages", "", "volume_message", "messages?resource_uuid="+url.QueryEscape(id))
	r.microversion = "3.5"
	messages, _ := all[struct { // The volume's failure is reported with or without them.
		Text string `json:"user_message"`
	}](ctx, c, r, "messages")
	if len(messages) == 0 {
		return ""
	}
	return cause.Clean(messages[0].Text)
}
