package simulator

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

type serverRequest struct {
	Name, Description string
	ImageRef          string `json:"imageRef"`
	FlavorRef         string `json:"flavorRef"`
	Keypair           string `json:"key_name"`
	Zone              string `json:"availability_zone"`
	UserData          string `json:"user_data"`
	ConfigDrive       bool   `json:"config_drive"`
	Metadata          map[string]string
	Tags              []string
	Networks          nics
	SecurityGroups    []namedRef    `json:"security_groups"`
	BlockDevices      []blockDevice `json:"block_device_mapping_v2"`
}

// nic asks for an existing port, or for a new one on a network.
type nic struct {
	Port    string `json:"port"`
	Network string `json:"uuid"`
}

// nics is a list, or the word "none" or "auto".
type nics []nic

// UnmarshalJSON implements json.Unmarshaler.
func (n *nics) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*n = nics{}
		return nil
	}
	return json.Unmarshal(data, (*[]nic)(n))
}

type blockDevice struct {
	ID               string `json:"uuid"`
	Source           string `json:"source_type"`
	Destination      string `json:"destination_type"`
	BootIndex        *int   `json:"boot_index"`
	Size             int    `json:"volume_size"`
	DeleteWithServer bool   `json:"delete_on_termination"`
}

func (d blockDevice) boots() bool { return d.BootIndex != nil && *d.BootIndex == 0 }

func (c *call) createServer() *reply {
	var body struct {
		Server serverRequest
		Hints  struct{ Group string } `json:"os:scheduler_hints"`
	}
	if refusal := decode(c, "", &body); refusal != nil {
		return refusal
	}
	asked := &body.Server
	for _, check := range []func(*serverRequest) *reply{
		c.checkServerSchema, c.checkServerNames, c.checkServerImage, c.checkServerNetworks, c.checkServerQuota, c.checkServerVolumes,
	} {
		if refusal := check(asked); refusal != nil {
			return refusal
		}
	}
	group, refusal := c.groupWithRoom(body.Hints.Group)
	if refusal != nil {
		if refusal.status == http.StatusForbidden {
			c.strandVolumes(asked)
		}
		return refusal
	}

	userData, _ := base64.StdEncoding.DecodeString(asked.UserData) // The schema check has decoded it.
	s := c.servers.add(&server{
		resource: c.newResource(c.project, asked.Name), region: c.region, userID: c.token.user.ID, imageID: asked.ImageRef,
		keypair: asked.Keypair, description: asked.Description, userData: string(userData), flavor: c.flavors.byID[asked.FlavorRef],
		group: group, metadata: asked.Metadata, tags: asked.Tags, configDrive: asked.ConfigDrive, nics: asked.Networks, created: c.now,
	})
	if group != nil {
		group.Members = append(group.Members, s.ID)
	}
	c.record(s, "create")
	s.startBuilding(asked)
	return wrapped(http.StatusAccepted, "server", struct {
		ID    string `json:"id"`
		Links []link `json:"links"`
	}{s.ID, c.selfLinks("/v2.1/servers/" + s.ID)})
}

func tooLong(field, value string) *reply {
	return badRequest("Invalid input for field/attribute %s. Value: %s. '%[2]s' is too long", field, value)
}

func (c *call) checkServerSchema(asked *serverRequest) *reply {
	switch {
	case asked.Name == "":
		return badRequest("Invalid input for field/attribute name. Value: . '' is too short")
	case len(asked.Name) > 255:
		return tooLong("name", asked.Name)
	case len(asked.UserData) > 65535:
		return tooLong("user_data", asked.UserData)
	case asked.Tags != nil && c.microversion < 52:
		return badRequest("Invalid input for field/attribute server. Additional properties are not allowed ('tags' was unexpected)")
	case asked.Networks == nil && c.microversion >= 37:
		return badRequest("Invalid input for field/attribute server. 'networks' is a required property")
	}
	if _, err := base64.StdEncoding.DecodeString(asked.UserData); err != nil {
		return badRequest("Invalid input for field/attribute user_data. Value: %s. '%[1]s' is not a 'base64'", asked.UserData)
	}
	for key, value := range asked.Metadata {
		if len(value) > 255 {
			return tooLong(key, value)
		}
	}
	for i, tag := range asked.Tags {
		if len(tag) > 60 {
			return tooLong(strconv.Itoa(i), tag)
		}
	}
	return nil
}

func (c *call) checkServerNames(asked *serverRequest) *reply {
	switch {
	case asked.Zone != "" && !slices.Contains(zones, asked.Zone):
		return badRequest("The requested availability zone is not available")
	case c.flavors.byID[asked.FlavorRef] == nil:
		return badRequest("Flavor %s could not be found.", asked.FlavorRef)
	case asked.Keypair != "" && c.findKeypair(asked.Keypair) == nil:
		return badRequest("Invalid key_name provided.")
	}
	for _, wanted := range asked.SecurityGroups {
		matches := func(g *securityGroup) bool { return g.Name == wanted.Name || g.ID == wanted.Name }
		if wanted.Name != "default" && !slices.ContainsFunc(c.securityGroups.of(c.project.ID), matches) {
			return badRequest("Unable to find security_group with name or id '%s'", wanted.Name)
		}
	}
	return nil
}

func (c *call) checkServerImage(asked *serverRequest) *reply {
	if asked.ImageRef == "" {
		if !slices.ContainsFunc(asked.BlockDevices, blockDevice.boots) {
			return badRequest("Missing imageRef attribute")
		}
		return nil
	}
	const gibibyte = 1 << 30
	flavor := c.flavors.byID[asked.FlavorRef]
	switch image, ok := c.images.find(c, asked.ImageRef); {
	case !ok:
		return badRequest("Can not find requested image")
	case image.Status != "active":
		return badRequest("Image %s is not active.", image.ID)
	case image.MinRAM > flavor.RAM:
		return badRequest("Flavor's memory is too small for requested image.")
	case flavor.Disk == 0 && !c.isAdmin():
		return novaError(http.StatusForbidden, "Only volume-backed servers are allowed for flavors with zero disk.")
	case image.MinDisk > flavor.Disk && flavor.Disk > 0:
		return badRequest("Flavor's disk is smaller than the minimum size specified in image metadata. Flavor disk is %d bytes, minimum size is %d bytes.",
			int64(flavor.Disk)*gibibyte, int64(image.MinDisk)*gibibyte)
	}
	return nil
}

func (c *call) checkServerNetworks(asked *serverRequest) *reply {
	newPorts := 0
	for _, n := range asked.Networks {
		if n.Port == "" {
			if _, ok := c.networks.find(c, n.Network); !ok {
				return badRequest("Network %s could not be found.", n.Network)
			}
			newPorts++
			continue
		}
		switch p, ok := c.ports.find(c, n.Port); {
		case !ok:
			return badRequest("Port id %s could not be found.", n.Port)
		case p.DeviceID != "":
			return portInUse(p)
		case len(p.FixedIPs) == 0:
			return badRequest("Port %s requires a FixedIP in order to be used.", p.ID)
		}
	}
	if newPorts > 0 && c.limits(neutron, c.project.ID).exceeds("port", c.ports.count(c.project.ID)+newPorts) {
		return novaError(http.StatusForbidden, "Maximum number of ports exceeded")
	}
	return nil
}

func portInUse(p *port) *reply {
	return novaError(http.StatusConflict, "Port %s is still in use.", p.ID)
}

func (c *call) checkServerQuota(asked *serverRequest) *reply {
	if limits := c.limits(nova, c.project.ID); limits.exceeds("metadata_items", len(asked.Metadata)) {
		return novaError(http.StatusForbidden, "Maximum number of metadata items exceeds %d", limits["metadata_items"])
	}
	if reason := c.whyNoRoomForServer(c.project.ID, c.flavors.byID[asked.FlavorRef], 1); reason != "" {
		return novaError(http.StatusForbidden, "%s", reason)
	}
	return nil
}

// whyNoRoomForServer is asked for one more server by the API, and for none more once the server counts.
func (r *region) whyNoRoomForServer(projectID string, size *flavor, more int) string {
	limits, used := r.limits(nova, projectID), r.computeUsage(projectID)
	wanted := quotas{"cores": size.VCPUs, "instances": 1, "ram": size.RAM}
	over := slices.DeleteFunc([]string{"cores", "instances", "ram"}, func(name string) bool { return !limits.exceeds(name, used[name]+more*wanted[name]) })
	if len(over) == 0 {
		return ""
	}
	figures := func(q quotas) string {
		return strings.Join(convert(over, func(name string) string { return strconv.Itoa(q[name]) }), ", ")
	}
	return fmt.Sprintf("Quota exceeded for %s: Requested %s, but already used %s of %s %[1]s", strings.Join(over, ", "), figures(wanted), figures(used), figures(limits))
}

func (c *call) checkServerVolumes(asked *serverRequest) *reply {
	for _, device := range asked.BlockDevices {
		if device.Source != "volume" {
			continue
		}
		v, ok := c.volumes.find(c, device.ID)
		switch {
		case !ok:
			return badRequest("Block Device Mapping is Invalid: failed to get volume %s.", device.ID)
		case device.boots() && v.Bootable != "true":
			return badRequest("Block Device %s is not bootable.", v.ID)
		}
		if refusal := c.checkAttachable(v); refusal != nil {
			return refusal
		}
	}
	return nil
}

// strandVolumes is what a full server group leaves. Nova has reserved the volumes by then, and releases nothing.
func (c *call) strandVolumes(asked *serverRequest) {
	unborn := c.newResource(c.project, "").ID
	for _, device := range asked.BlockDevices {
		if device.Source == "volume" {
			c.reserve(c.volumes.byID[device.ID], unborn)
		}
	}
}

// checkAttachable words Cinder's refusal as Nova passes it on.
func (c *call) checkAttachable(v *volume) *reply {
	if reason := v.whyNotAttachable(); reason != "" {
		return badRequest("Invalid volume: Invalid input received: Invalid volume: %s (HTTP 400) (Request-ID: %s)", reason, c.requestID)
	}
	return nil
}

func (c *call) groupWithRoom(id string) (*serverGroup, *reply) {
	if id == "" {
		return nil, nil
	}
	group, ok := c.groups.find(c, id)
	if !ok {
		return nil, badRequest("Instance group %s could not be found.", id)
	}
	if c.limits(nova, c.project.ID).exceeds("server_group_members", len(c.liveMembers(group))+1) {
		return nil, novaError(http.StatusForbidden, "Quota exceeded, too many servers in group")
	}
	return group, nil
}

// size is that of a volume that Nova makes.
func (d blockDevice) size() int { return cmp.Or(d.Size, 1) }
