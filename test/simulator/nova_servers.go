package simulator

import (
	"cmp"
	"fmt"
	"net/http"
	"time"
)

type server struct {
	resource
	region *region
	host

	userID, imageID, keypair      string
	description, userData         string
	flavor                        *flavor
	group                         *serverGroup
	metadata                      map[string]string
	tags                          []string
	configDrive, locked, cellDown bool
	nics                          []nic
	volumeIDs                     []string

	state serverState
	// generation counts changes of state, so that overtaken work can tell.
	generation int
	fault      string
	// scheduled is false until the scheduler has decided. Only a server that
	// then got a host has a zone.
	scheduled                           bool
	created, updated, launched, deleted time.Time

	ports       []*port
	attachments []*attachment
	actions     []instanceAction
}

type serverState struct {
	status, vm, task string
	power            int
}

var serverStates = map[string]serverState{
	"BUILD":             {"BUILD", "building", "spawning", 0},
	"ACTIVE":            {"ACTIVE", "active", "", 1},
	"ERROR":             {"ERROR", "error", "", 0},
	"SHUTOFF":           {"SHUTOFF", "stopped", "", 4},
	"PAUSED":            {"PAUSED", "paused", "", 1},
	"SUSPENDED":         {"SUSPENDED", "suspended", "", 1},
	"SHELVED":           {"SHELVED", "shelved", "", 4},
	"SHELVED_OFFLOADED": {"SHELVED_OFFLOADED", "shelved_offloaded", "", 4},
	"RESCUE":            {"RESCUE", "rescued", "", 4},
	"REBOOT":            {"REBOOT", "active", "rebooting", 1},
	"HARD_REBOOT":       {"HARD_REBOOT", "active", "rebooting_hard", 1},
	"MIGRATING":         {"MIGRATING", "active", "migrating", 1},
	"PASSWORD":          {"PASSWORD", "active", "updating_password", 1},
	"REBUILD":           {"REBUILD", "active", "rebuilding", 1},
	"RESIZE":            {"RESIZE", "active", "resize_migrating", 1},
	"VERIFY_RESIZE":     {"VERIFY_RESIZE", "resized", "", 1},
	"REVERT_RESIZE":     {"REVERT_RESIZE", "resized", "resize_reverting", 1},
	"SOFT_DELETED":      {"SOFT_DELETED", "soft-delete", "", 4},
	"UNKNOWN":           {"UNKNOWN", "active", "", 0},
}

func (s *server) live() bool { return s.deleted.IsZero() && s.state.status != "SOFT_DELETED" }

// hostID is what a tenant sees of the host.
func (s *server) hostID() string {
	if s.host == (host{}) {
		return ""
	}
	return digest(fmt.Sprint(s.projectID, s.host))[:56]
}

func (s *server) touch() { s.updated = s.region.cloud.now }

func (s *server) enter(state serverState) {
	s.state = state
	s.generation++
	s.touch()
}

// begin keeps the status and shows a task in progress.
func (s *server) begin(task string) {
	state := s.state
	state.task = task
	s.enter(state)
}

// stillCurrent wraps work so that it is dropped if the state changes first.
func (s *server) stillCurrent(do func()) func() {
	generation := s.generation
	return func() {
		if s.generation == generation {
			do()
		}
	}
}

func serverNotFound(id string) *reply { return itemNotFound("Instance %s could not be found.", id) }

func withServer(handle func(*call, *server) *reply) handler {
	return func(c *call) *reply {
		s, ok := c.servers.find(c, c.id())
		if ok && s.cellDown {
			return c.answerWithoutCell(s)
		}
		if !ok || !s.deleted.IsZero() {
			return serverNotFound(c.id())
		}
		return handle(c, s)
	}
}

func serverRoutes() routes {
	return routes{
		"POST /v2.1/servers":             (*call).createServer,
		"GET /v2.1/servers":              func(c *call) *reply { return listServers(c, func(s *server) resource { return s.resource }) },
		"GET /v2.1/servers/detail":       func(c *call) *reply { return listServers(c, c.listedServer) },
		"GET /v2.1/servers/{id}":         withServer(func(c *call, s *server) *reply { return wrapped(http.StatusOK, "server", c.viewServer(s)) }),
		"PUT /v2.1/servers/{id}":         withServer((*call).updateServer),
		"DELETE /v2.1/servers/{id}":      withServer((*call).deleteServer),
		"POST /v2.1/servers/{id}/action": withServer((*call).actOnServer),

		"GET /v2.1/servers/{id}/os-instance-actions": (*call).listInstanceActions,
	}
}

func (c *call) updateServer(s *server) *reply {
	var asked struct{ Name, Description *string }
	if refusal := decode(c, "server", &asked); refusal != nil {
		return refusal
	}
	c.servers.change(s, func() { assign(&s.Name, asked.Name) })
	assign(&s.description, asked.Description)
	s.touch()
	return wrapped(http.StatusOK, "server", c.viewServer(s))
}

func (c *call) checkUnlocked(s *server) *reply {
	if s.locked && !c.isAdmin() {
		return novaError(http.StatusConflict, "Instance %s is locked", s.ID)
	}
	return nil
}

func (c *call) deleteServer(s *server) *reply {
	if refusal := c.checkUnlocked(s); refusal != nil {
		return refusal
	}
	c.startDeleting(s, s.owner.settings.SoftDelete && !s.launched.IsZero())
	return done(http.StatusNoContent)
}

func (c *call) startDeleting(s *server, softly bool) {
	if s.state.task == "deleting" || s.state.task == "soft-deleting" || (softly && !s.live()) {
		return
	}
	c.record(s, "delete")
	switch {
	case !s.scheduled:
		s.destroy()
		return
	case softly:
		s.begin("soft-deleting")
	default:
		s.begin("deleting")
	}
	finish := s.stillCurrent(func() {
		if softly {
			s.enter(serverStates["SOFT_DELETED"])
		} else {
			s.destroy()
		}
	})
	c.after(s.owner.settings.DeleteTime, func() { s.owner.unless(&s.owner.settings.StuckDeletes, finish) })
}

func (s *server) destroy() {
	s.releasePorts()
	for _, a := range s.attachments {
		s.region.detach(a)
		if a.deleteWithServer && s.region.checkVolumeDeletable(a.volume, false) == nil {
			s.region.startDeletingVolume(a.volume)
		}
	}
	// Nova takes a server that has no cell for a member, even once it is deleted.
	if s.group != nil && s.scheduled {
		s.group.Members = without(s.group.Members, s.ID)
	}
	s.enter(serverState{status: "DELETED", vm: "deleted"})
	s.deleted = s.updated
}

type serverView struct {
	ID          string                     `json:"id"`
	Name        string                     `json:"name"`
	Status      string                     `json:"status"`
	ProjectID   string                     `json:"tenant_id"`
	UserID      string                     `json:"user_id"`
	Metadata    map[string]string          `json:"metadata"`
	HostID      string                     `json:"hostId"`
	Image       imageRef                   `json:"image"`
	Flavor      flavorRef                  `json:"flavor"`
	Created     string                     `json:"created"`
	Updated     string                     `json:"updated"`
	Addresses   map[string][]serverAddress `json:"addresses"`
	AccessIPv4  string                     `json:"accessIPv4"`
	AccessIPv6  string                     `json:"accessIPv6"`
	Links       []link                     `json:"links"`
	Fault       *serverFault               `json:"fault,omitempty"`
	Zone        string                     `json:"OS-EXT-AZ:availability_zone"`
	ConfigDrive string                     `json:"config_drive"`
	Keypair     nullable                   `json:"key_name"`
	TaskState   nullable                   `json:"OS-EXT-STS:task_state"`
	VMState     string                     `json:"OS-EXT-STS:vm_state"`
	PowerState  int                        `json:"OS-EXT-STS:power_state"`
	LaunchedAt  nullable                   `json:"OS-SRV-USG:launched_at"`
	Volumes     []attachedVolume           `json:"os-extended-volumes:volumes_attached"`
	Locked      *bool                      `json:"locked,omitempty"`
	Description *nullable                  `json:"description,omitempty"`
	Tags        []string                   `json:"tags,omitzero"`
	Groups      []string                   `json:"server_groups,omitzero"`
}

// imageRef is an object, or "" for a server that boots from a volume.
type imageRef string

// MarshalJSON implements json.Marshaler.
func (id imageRef) MarshalJSON() ([]byte, error) {
	if id == "" {
		return encode(""), nil
	}
	return encode(reference{string(id)}), nil
}

// flavorRef has the ID before microversion 2.47, and the rest since.
type flavorRef struct {
	ID    string `json:"id,omitempty"`
	Name  string `json:"original_name,omitempty"`
	VCPUs int    `json:"vcpus,omitempty"`
	RAM   int    `json:"ram,omitempty"`
	Disk  int    `json:"disk,omitempty"`
}

type serverAddress struct {
	Version int    `json:"version"`
	Address string `json:"addr"`
	Type    string `json:"OS-EXT-IPS:type"`
	MAC     string `json:"OS-EXT-IPS-MAC:mac_addr"`
}

type serverFault struct {
	Code    int    `json:"code"`
	Created string `json:"created"`
	Message string `json:"message"`
}

type attachedVolume struct {
	ID               string `json:"id"`
	DeleteWithServer bool   `json:"delete_on_termination"`
}

// microseconds is the layout of times without a zone in Nova and Cinder.
const microseconds = "2006-01-02T15:04:05.000000"

func (c *call) viewServer(s *server) serverView {
	v := serverView{
		ID: s.ID, Name: s.Name, Status: s.state.status, ProjectID: s.projectID, UserID: s.userID, Metadata: map[string]string{},
		Image: imageRef(s.imageID), Flavor: flavorRef{ID: s.flavor.ID}, Addresses: s.addresses(), Links: c.selfLinks("/v2.1/servers/" + s.ID),
		Created: s.owner.clock(s.created).Format(time.RFC3339), Updated: s.owner.clock(cmp.Or(s.updated, s.region.cloud.now)).Format(time.RFC3339),
		Zone: s.zone, Keypair: nullable(s.keypair), TaskState: nullable(s.state.task), VMState: s.state.vm, PowerState: s.state.power,
		Volumes: convert(s.attachments, func(a *attachment) attachedVolume { return attachedVolume{a.VolumeID, a.deleteWithServer} }),
	}
	tags := []string{}
	if s.deleted.IsZero() {
		tags = orEmpty(s.tags)
		if s.metadata != nil {
			v.Metadata = s.metadata
		}
	}
	if !s.launched.IsZero() {
		v.HostID, v.LaunchedAt = s.hostID(), nullable(s.owner.clock(s.launched).Format(microseconds))
	}
	if s.fault != "" && s.state.status == "ERROR" {
		v.Fault = &serverFault{http.StatusInternalServerError, v.Updated, s.fault}
	}
	if s.configDrive {
		v.ConfigDrive = "True"
	}
	c.addNewerFields(&v, s, tags)
	return v
}

func (c *call) addNewerFields(v *serverView, s *server, tags []string) {
	if c.microversion >= 9 {
		v.Locked = &s.locked
	}
	if c.microversion >= 19 {
		v.Description = (*nullable)(&s.description)
	}
	if c.microversion >= 26 {
		v.Tags = tags
	}
	if c.microversion >= 47 {
		v.Flavor = flavorRef{Name: s.flavor.Name, VCPUs: s.flavor.VCPUs, RAM: s.flavor.RAM, Disk: s.flavor.Disk}
	}
	if c.microversion >= 71 {
		v.Groups = []string{}
		if s.group != nil {
			v.Groups = []string{s.group.ID}
		}
	}
}

func (s *server) addresses() map[string][]serverAddress {
	all := map[string][]serverAddress{}
	for _, p := range s.ports {
		name := cmp.Or(p.network.Name, p.network.ID)
		for _, ip := range p.FixedIPs {
			all[name] = append(all[name], serverAddress{s.region.subnets.byID[ip.SubnetID].IPVersion, ip.Address, "fixed", p.MAC})
		}
		for _, f := range p.floatingIPs {
			all[name] = append(all[name], serverAddress{4, f.Address, "floating", p.MAC})
		}
	}
	return all
}
