package simulator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

const (
	defaultVolumeType = "__DEFAULT__"
	// backendGigabytes is the largest volume that a back end can hold.
	backendGigabytes = 50000
)

type volumeType struct {
	resource
	IsPublic   bool              `json:"is_public"`
	ExtraSpecs map[string]string `json:"extra_specs"`
}

type volume struct {
	resource
	Status      string            `json:"status"`
	Size        int               `json:"size"`
	Zone        string            `json:"availability_zone"`
	Description nullable          `json:"description"`
	Type        string            `json:"volume_type"`
	Metadata    map[string]string `json:"metadata"`
	Bootable    string            `json:"bootable"`
	Multiattach bool              `json:"multiattach"`
	// Attachments leaves out those that are only reserved.
	Attachments   []attachmentSummary `json:"attachments"`
	ImageMetadata map[string]string   `json:"volume_image_metadata,omitempty"`
	CreatedAt     string              `json:"created_at"`
	UpdatedAt     nullable            `json:"updated_at"`

	attachments []*attachment
}

// message is Cinder's only explanation of a volume in error.
type message struct {
	resource
	EventID     string `json:"event_id"`
	Level       string `json:"message_level"`
	RequestID   string `json:"request_id"`
	Text        string `json:"user_message"`
	SubjectType string `json:"resource_type"`
	SubjectID   string `json:"resource_uuid"`
	CreatedAt   string `json:"created_at"`
}

var (
	volumeKind = kind[*volume]{
		"/v3/volumes", "volume", "volumes", func(r *region) *table[*volume] { return &r.volumes },
		func(id string) *reply { return itemNotFound("Volume %s could not be found.", id) },
	}
	volumeTypeKind = kind[*volumeType]{
		"/v3/types", "volume_type", "volume_types", func(r *region) *table[*volumeType] { return &r.volumeTypes },
		func(id string) *reply { return itemNotFound("Volume type %s could not be found.", id) },
	}
)

func (r *region) seedVolumeType() {
	r.addVolumeType(volumeType{resource: resource{Name: defaultVolumeType}})
}

func (r *region) addVolumeType(t volumeType) *volumeType {
	t.resource = r.cloud.newResource(nil, t.Name)
	t.public, t.IsPublic = true, true
	return r.volumeTypes.add(&t)
}

func volumeRoutes() routes {
	all := volumeKind.routes((*call).createVolume, (*call).updateVolume, (*call).deleteVolume)
	all["GET /v3/volumes/detail"] = all["GET /v3/volumes"]
	all["POST /v3/volumes/{id}/action"] = volumeKind.with((*call).actOnVolume)
	all["GET /v3/os-availability-zone"] = listZones
	all["GET /v3/messages"] = func(c *call) *reply {
		if c.microversion < 3 {
			return itemNotFound("API version 3.%d is not supported on this method.", c.microversion)
		}
		if c.microversion < 5 {
			clear(c.query)
		}
		return listed(c, "messages", &c.messages, search(c, &c.messages), newestFirst, itself)
	}
	maps.Copy(all, volumeTypeKind.routes((*call).createVolumeType, nil, func(c *call, t *volumeType) *reply {
		if !c.isAdmin() {
			return policyForbids("volume_extension:type_delete")
		}
		c.volumeTypes.remove(t)
		return done(http.StatusAccepted)
	}))
	// is_public=None asks for all types, and is no value to compare.
	all["GET /v3/types"] = func(c *call) *reply {
		return volumeTypeKind.list(c, slices.Collect(maps.Values(c.volumeTypes.byID)))
	}
	return all
}

func (c *call) createVolumeType() *reply {
	if !c.isAdmin() {
		return policyForbids("volume_extension:type_create")
	}
	var asked volumeType
	if refusal := decode(c, volumeTypeKind.singular, &asked); refusal != nil {
		return refusal
	}
	return volumeTypeKind.show(http.StatusOK, c.addVolumeType(asked))
}

func (c *call) createVolume() *reply {
	var asked struct {
		volume
		ImageID string `json:"imageRef"`
	}
	if refusal := cmp.Or(decode(c, "volume", &asked), c.checkVolume(&asked.volume), c.checkVolumeImage(asked.ImageID, asked.Size)); refusal != nil {
		return refusal
	}
	if reason := c.whyNoRoomForVolume(c.project, asked.Size); reason != "" {
		return novaError(http.StatusRequestEntityTooLarge, "%s", reason)
	}
	v, settings := c.addVolume(c.project, asked.volume), c.settings()
	if asked.ImageID != "" {
		v.ImageMetadata = map[string]string{"image_id": asked.ImageID}
	}
	finish := func() {
		fault := settings.VolumeFault
		if v.Size > backendGigabytes {
			fault = "schedule allocate volume:Could not find any available weighted backend."
		}
		switch {
		case v.Status != "creating":
		case fault == "":
			v.finishCreating(asked.ImageID != "")
		default:
			v.setStatus("error")
			c.messages.add(&message{c.newResource(v.owner, ""), "VOLUME_VOLUME_001_003", "ERROR", c.requestID, fault, "VOLUME", v.ID, v.owner.stamp(microseconds)})
		}
	}
	c.after(settings.VolumeTime, func() { v.owner.unless(&settings.StuckVolumes, finish) })
	return volumeKind.show(http.StatusAccepted, v)
}

// checkVolume also replaces the type's ID with its name.
func (c *call) checkVolume(asked *volume) *reply {
	if asked.Size < 1 {
		return badRequest("Invalid input for field/attribute size. Value: %d. %[1]d is less than the minimum of 1", asked.Size)
	}
	name := cmp.Or(asked.Type, defaultVolumeType)
	types := c.volumeTypes.where(func(t *volumeType) bool { return t.ID == name || t.Name == name })
	if len(types) == 0 {
		return itemNotFound("Volume type with name %s could not be found.", name)
	}
	if asked.Zone != "" && !slices.Contains(zones, asked.Zone) {
		return badRequest("Availability zone '%s' is invalid.", asked.Zone)
	}
	asked.Type, asked.Multiattach = types[0].Name, types[0].ExtraSpecs["multiattach"] == "<is> True"
	return nil
}

func (c *call) checkVolumeImage(id string, size int) *reply {
	switch image, ok := c.images.find(c, id); {
	case id == "":
	case !ok:
		return badRequest("Invalid image identifier or unable to access requested image.")
	case image.Status != "active":
		return badRequest("Invalid input received: Image %s is not active.", id)
	case size < image.MinDisk:
		return badRequest("Invalid input received: Volume size %dGB cannot be smaller than the image minDisk size %dGB.", size, image.MinDisk)
	}
	return nil
}

func (r *region) whyNoRoomForVolume(owner *Project, size int) string {
	limits, used := r.limits(cinder, owner.ID), r.volumeUsage(owner.ID)
	switch {
	case limits.exceeds("per_volume_gigabytes", size):
		return fmt.Sprintf("VolumeSizeExceedsLimit: Requested volume size %dG is larger than maximum allowed limit %dG.", size, limits["per_volume_gigabytes"])
	case limits.exceeds("gigabytes", used["gigabytes"]+size):
		return fmt.Sprintf("VolumeSizeExceedsAvailableQuota: Requested volume or snapshot exceeds allowed gigabytes quota. Requested %dG, quota is %dG and %dG has been consumed.",
			size, limits["gigabytes"], used["gigabytes"])
	case limits.exceeds("volumes", used["volumes"]+1):
		return fmt.Sprintf("VolumeLimitExceeded: Maximum number of volumes allowed (%d) exceeded for quota 'volumes'.", limits["volumes"])
	}
	return ""
}

func (r *region) addVolume(owner *Project, v volume) *volume {
	v.resource, v.CreatedAt = r.cloud.newResource(owner, v.Name), owner.stamp(microseconds)
	v.Status, v.Bootable, v.Attachments = "creating", "false", []attachmentSummary{}
	v.Zone, v.Type = cmp.Or(v.Zone, zones[0]), cmp.Or(v.Type, defaultVolumeType)
	if v.Metadata == nil {
		v.Metadata = map[string]string{}
	}
	return r.volumes.add(&v)
}

func (v *volume) setStatus(status string) {
	v.Status, v.UpdatedAt = status, nullable(v.owner.stamp(microseconds))
}

func (v *volume) finishCreating(bootable bool) {
	v.Bootable = strconv.FormatBool(bootable)
	v.setStatus("available")
}

func (c *call) updateVolume(v *volume) *reply {
	var asked struct {
		Name        *string
		Description *nullable
		Metadata    *map[string]string
	}
	if refusal := decode(c, "volume", &asked); refusal != nil {
		return refusal
	}
	c.volumes.change(v, func() { assign(&v.Name, asked.Name) })
	assign(&v.Description, asked.Description)
	assign(&v.Metadata, asked.Metadata)
	return volumeKind.show(http.StatusOK, v)
}

func (r *region) snapshotsOf(v *volume) []*volumeSnapshot {
	return pick(r.snapshots.byProject[v.projectID], func(s *volumeSnapshot) bool { return s.VolumeID == v.ID })
}

func (r *region) checkVolumeDeletable(v *volume, cascade bool) *reply {
	idle := slices.Contains([]string{"available", "error", "error_restoring", "error_extending", "error_managing"}, v.Status)
	if idle && len(v.Attachments) == 0 && (cascade || len(r.snapshotsOf(v)) == 0) {
		return nil
	}
	return badRequest("Invalid volume: Volume status must be available or error or error_restoring or error_extending or error_managing and " +
		"must not be migrating, attached, belong to a group, have snapshots, awaiting a transfer, or be disassociated from snapshots after volume transfer.")
}

func (c *call) deleteVolume(v *volume) *reply {
	if refusal := c.checkVolumeDeletable(v, c.flag("cascade")); refusal != nil {
		return refusal
	}
	c.startDeletingVolume(v)
	return done(http.StatusAccepted)
}

func (r *region) startDeletingVolume(v *volume) {
	v.setStatus("deleting")
	r.cloud.after(v.owner.settings.VolumeDeleteTime, func() {
		switch settings := v.owner.settings; {
		case settings.FailVolumeDeletes:
			v.setStatus("error_deleting")
			return
		case settings.BusyVolumes:
			v.setStatus("available")
			return
		}
		for _, s := range r.snapshotsOf(v) {
			r.snapshots.remove(s)
		}
		r.volumes.remove(v)
	})
}

func (c *call) actOnVolume(v *volume) *reply {
	var asked struct {
		Reset *struct {
			Status       string
			AttachStatus string `json:"attach_status"`
		} `json:"os-reset_status"`
		Attach *struct {
			ServerID string `json:"instance_uuid"`
		} `json:"os-attach"`
		Bootable    *struct{ Bootable bool } `json:"os-set_bootable"`
		Detach      json.RawMessage          `json:"os-detach"`
		ForceDelete json.RawMessage          `json:"os-force_delete"`
	}
	if refusal := decode(c, "", &asked); refusal != nil {
		return refusal
	}
	if (asked.Reset != nil || asked.ForceDelete != nil) && !c.isAdmin() {
		return policyForbids("volume_extension:volume_admin_actions")
	}
	if asked.Detach != nil || (asked.Reset != nil && asked.Reset.AttachStatus == "detached") {
		for _, a := range v.attachments {
			c.detach(a)
		}
	}
	switch {
	case asked.Reset != nil:
		v.setStatus(cmp.Or(asked.Reset.Status, v.Status))
	case asked.Attach != nil:
		c.reserve(v, asked.Attach.ServerID).complete()
	case asked.ForceDelete != nil:
		c.startDeletingVolume(v)
	case asked.Bootable != nil:
		v.Bootable = strconv.FormatBool(asked.Bootable.Bootable)
		return done(http.StatusOK)
	case asked.Detach == nil:
		return badRequest("There is no such action")
	}
	return done(http.StatusAccepted)
}
