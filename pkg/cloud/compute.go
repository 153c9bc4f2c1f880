package cloud

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/clients"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	baseMicroversion      = clients.MinimumNovaMicroversion
	downCellsMicroversion = "2.69"
)

// The states of a Nova server that Candor tells apart by name.
const (
	StateActive      = "ACTIVE"
	StateBuild       = "BUILD"
	StateError       = "ERROR"
	StateDeleted     = "DELETED"
	StateSoftDeleted = "SOFT_DELETED"
)

// Server is what Candor needs of a Nova server. The watcher holds one for each machine.
type Server struct {
	ID        string                     `json:"id"`
	Name      string                     `json:"name"`
	ProjectID string                     `json:"tenant_id"`
	HostID    string                     `json:"hostId"`
	Status    string                     `json:"status"`
	TaskState string                     `json:"OS-EXT-STS:task_state"`
	Power     int                        `json:"OS-EXT-STS:power_state"`
	Created   time.Time                  `json:"created"`
	Updated   time.Time                  `json:"updated"`
	Stamp     Stamp                      `json:"-"`
	Networks  map[string][]ServerAddress `json:"addresses"`
	Fault     struct {
		Message string `json:"message"`
	} `json:"fault"`
	// LaunchedAt is empty if no guest has ever run.
	LaunchedAt string           `json:"OS-SRV-USG:launched_at"`
	Volumes    []AttachedVolume `json:"os-extended-volumes:volumes_attached"`
	Makeup
}

// Makeup is what a server was asked to be, as far as people can change it later.
type Makeup struct {
	FlavorID string `json:"-"`
	// ImageID is empty for a server that boots from a volume.
	ImageID  string `json:"-"`
	Zone     string `json:"OS-EXT-AZ:availability_zone"`
	Tags     []string
	Metadata map[string]string
}

// UnmarshalJSON implements json.Unmarshaler.
func (s *Server) UnmarshalJSON(data []byte) error {
	type plain Server
	var listed struct {
		*plain
		Flavor struct{ ID string }
		// Image is an object, or "".
		Image any
	}
	listed.plain = (*plain)(s)
	err := json.Unmarshal(data, &listed)
	image, _ := listed.Image.(map[string]any)
	s.ImageID, _ = image["id"].(string)
	s.FlavorID = listed.Flavor.ID
	s.Stamp = Stamp{Owner: s.Metadata[api.OwnerStampKey], Attempt: s.Metadata[api.AttemptStampKey], For: s.Metadata[api.ForStampKey]}
	slices.Sort(s.Tags)
	return err
}

// AttachedVolume is a volume as its server sees it.
type AttachedVolume struct {
	ID                  string `json:"id"`
	DeleteOnTermination bool   `json:"delete_on_termination"`
}

// ServerAddress is one address of a server.
type ServerAddress struct {
	Address string `json:"addr"`
	Version int    `json:"version"`
	Type    string `json:"OS-EXT-IPS:type"`
}

// Deleted reports whether Nova still shows the server but counts it as deleted.
func (s *Server) Deleted() bool { return s.Status == StateDeleted || s.Status == StateSoftDeleted }

// Halted says how the hypervisor has the guest, if that is not running. It is "" too if Nova does not know.
func (s *Server) Halted() string {
	return map[int]string{3: "paused", 4: "shut down", 6: "crashed", 7: "suspended"}[s.Power]
}

// Addresses are in stock's order, which kubelets and certificates depend on:
// by network name, IPv4 first, and the server's name last.
func (s *Server) Addresses() []corev1.NodeAddress {
	types := map[string]corev1.NodeAddressType{"fixed": corev1.NodeInternalIP, "floating": corev1.NodeExternalIP}
	var addresses []corev1.NodeAddress
	for _, network := range slices.Sorted(maps.Keys(s.Networks)) {
		for _, version := range []int{4, 6} {
			for _, address := range s.Networks[network] {
				if addressType, known := types[address.Type]; known && address.Version == version {
					addresses = append(addresses, corev1.NodeAddress{Type: addressType, Address: address.Address})
				}
			}
		}
	}
	return append(addresses, corev1.NodeAddress{Type: corev1.NodeInternalDNS, Address: s.Name})
}

func nova(what, otherwise, resource, path string) request {
	return request{Call: cause.Call{Service: cause.Nova, What: what, Otherwise: otherwise}, resource: resource, verb: "get", method: http.MethodGet, path: path}
}

// Server returns nil if Nova itself says that it has no such server.
func (c *Connection) Server(ctx context.Context, id string) (*Server, error) {
	return optional(one[Server](ctx, c, nova("to show the server", "", "server", pathOf("servers", id)), "server"))
}

// ServerIsGone is true only on Nova's own word. A soft-deleted server is not gone, since it can be restored.
func (c *Connection) ServerIsGone(ctx context.Context, id string) (bool, error) {
	server, err := c.Server(ctx, id)
	return err == nil && (server == nil || server.Status == StateDeleted), err
}

// ServerFilter narrows a list of servers.
type ServerFilter struct {
	// NamePrefix is matched without regard to case.
	NamePrefix string
	// ChangedSince, on Nova's clock, also brings in servers deleted since then.
	ChangedSince time.Time
}

// EachServerPage visits the project's servers, newest first, until visit returns false.
func (c *Connection) EachServerPage(ctx context.Context, filter ServerFilter, visit func([]Server) bool) error {
	query := url.Values{}
	if filter.NamePrefix != "" {
		query.Set("name", "^"+regexp.QuoteMeta(filter.NamePrefix))
	}
	if !filter.ChangedSince.IsZero() {
		query.Set("changes-since", filter.ChangedSince.UTC().Format(time.RFC3339))
	}
	path := "servers/detail"
	if len(query) > 0 {
		path += "?" + query.Encode()
	}
	return pages(ctx, c, nova("to list servers", "", "server", path).everything(), "servers", visit)
}

// ServersNamed returns the live servers with exactly this name, oldest first.
func (c *Connection) ServersNamed(ctx context.Context, name string) ([]Server, error) {
	query := url.Values{"name": {"^" + regexp.QuoteMeta(name) + "$"}}
	found, err := all[Server](ctx, c, nova("to list servers", "", "server", "servers/detail?"+query.Encode()), "servers")
	found = slices.DeleteFunc(found, func(s Server) bool { return s.Name != name || s.Deleted() })
	slices.Reverse(found)
	return found, err
}

// ServersInDownCells returns the IDs of the project's servers whose cell does not answer, up to one page of Nova's.
// Only a list without any filter or limit has them, and in this brief one nothing else has a status.
func (c *Connection) ServersInDownCells(ctx context.Context) (ids []string, err error) {
	r := nova("to list servers", "", "server", "servers")
	r.verb, r.class, r.microversion = "list", classSearch, downCellsMicroversion
	listed, _, err := page[struct{ ID, Status string }](ctx, c, r, "servers")
	for _, server := range listed {
		if server.Status == "UNKNOWN" {
			ids = append(ids, server.ID)
		}
	}
	if err == nil {
		err = checkKept(r.Call, ids)
	}
	return ids, err
}

// NewServer is a request for a server.
type NewServer struct {
	servers.CreateOpts
	Hints   servers.SchedulerHintOpts
	KeyName string
	// Multiattach is set if one of its volumes is.
	Multiattach bool
}

// CreateServer returns the new server's ID.
func (c *Connection) CreateServer(ctx context.Context, server NewServer) (string, error) {
	r := nova("the server", api.InstanceCreateFailedReason, "server", "servers")
	r.method, r.verb = http.MethodPost, "create"
	// gophercloud would send data that looks like base64 as it is.
	encoded := base64.StdEncoding.EncodeToString(server.UserData)
	r.secrets = []string{encoded, string(server.UserData)}
	if server.UserData != nil {
		server.UserData = []byte(encoded)
	}
	switch {
	case server.Multiattach:
		r.microversion = clients.NovaMultiAttachVolume
	case len(server.Tags) > 0 || len(server.BlockDevice) > 1:
		r.microversion = clients.NovaTagging
	}
	body, err := keypairs.CreateOptsExt{CreateOptsBuilder: server.CreateOpts, KeyName: server.KeyName}.ToServerCreateMap()
	if err != nil {
		return "", invalid(err)
	}
	hints, err := server.Hints.ToSchedulerHintsMap()
	if err != nil {
		return "", invalid(err)
	}
	maps.Copy(body, hints)
	r.body = body
	created, err := one[struct{ ID string }](ctx, c, r, "server")
	if err != nil {
		return "", err
	}
	return created.ID, nil
}

// DeleteServer starts the deletion, unless Nova says that there is no such server.
func (c *Connection) DeleteServer(ctx context.Context, id string) (existed bool, err error) {
	_, err = c.do(ctx, nova("to delete the server", api.InstanceDeleteFailedReason, "server", pathOf("servers", id)).deleting())
	if cause.IsNotFound(err) {
		return false, nil
	}
	return true, err
}

// Flavor is a Nova flavor. RAM is in MiB, and the disks in GiB.
type Flavor struct {
	ID, Name         string
	VCPUs, RAM, Disk int
	Ephemeral        int `json:"OS-FLV-EXT-DATA:ephemeral"`
}

// Flavors lists the flavors that the project may use.
func (c *Connection) Flavors(ctx context.Context) ([]Flavor, error) {
	return lookup[Flavor](ctx, c, nova("to list flavors", "", "flavor", "flavors/detail"), "flavors")
}

// Named is a resource of which only the name and ID matter.
type Named struct{ ID, Name string }
