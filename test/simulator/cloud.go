package simulator

import (
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
)

// What every Cloud starts with. Each region has its own image, flavors and
// external network of these names, and the zones az1 and az2.
const (
	AdminUser     = "admin"
	AdminPassword = "admin-password"
	AdminProject  = "admin"
	Domain        = "Default"

	RegionOne = "RegionOne"
	RegionTwo = "RegionTwo"

	Image  = "node-image"
	Flavor = "m1.small"
	// ImpossibleFlavor fits no host.
	ImpossibleFlavor = "m1.impossible"
	ExternalNetwork  = "public"
	// Keypair is the one that NewAccount gives its user.
	Keypair = "lab-key"
)

// InProcessURL is a base URL for clients that use a Cloud as their transport.
const InProcessURL = "http://127.0.0.1"

// AuthURL returns Keystone's URL for a Cloud that is served at baseURL.
func AuthURL(baseURL string) string {
	return strings.TrimSuffix(baseURL, "/") + "/identity/v3"
}

// Cloud is a simulated OpenStack. It is safe for concurrent use.
type Cloud struct {
	defaults Settings

	mu sync.Mutex
	// now is the time of the request or scheduled work in hand.
	now    time.Time
	agenda agenda
	serial int

	projects    table[*Project]
	users       table[*user]
	credentials table[*applicationCredential]
	tokens      map[string]*token
	trusts      map[string]trust
	regions     []*region
}

// region holds everything but Keystone's data.
type region struct {
	cloud  *Cloud
	name   string
	quotas map[quotaKey]quotas

	flavors  table[*flavor]
	keypairs table[*keypair]
	groups   table[*serverGroup]
	servers  table[*server]

	images table[*image]

	networks       table[*network]
	subnets        table[*subnet]
	ports          table[*port]
	routers        table[*router]
	floatingIPs    table[*floatingIP]
	securityGroups table[*securityGroup]
	rules          table[*securityRule]
	trunks         table[*trunk]

	volumeTypes table[*volumeType]
	volumes     table[*volume]
	snapshots   table[*volumeSnapshot]
	attachments table[*attachment]
	messages    table[*message]

	balancers table[*balancer]
	listeners table[*listener]
	pools     table[*pool]
	members   table[*member]
	monitors  table[*monitor]
}

// New returns a seeded Cloud whose projects start with the given settings.
func New(defaults Settings) *Cloud {
	c := &Cloud{defaults: defaults, now: time.Now(), tokens: map[string]*token{}, trusts: map[string]trust{}}
	admin := c.addProject(AdminProject)
	c.addUser(AdminUser, AdminPassword).grant(admin, "admin")
	for _, name := range []string{RegionOne, RegionTwo} {
		r := &region{cloud: c, name: name, quotas: map[quotaKey]quotas{}}
		c.regions = append(c.regions, r)
		r.seedFlavors()
		r.seedImage(admin)
		r.seedExternalNetwork(admin)
		r.seedVolumeType()
	}
	return c
}

// enter locks the cloud and does the work that has come due.
func (c *Cloud) enter() {
	c.mu.Lock()
	now := time.Now()
	for work, ok := c.agenda.due(now); ok; work, ok = c.agenda.due(now) {
		c.now = work.at
		work.do()
	}
	c.now = now
}

func (c *Cloud) leave() { c.mu.Unlock() }

func (c *Cloud) after(d time.Duration, do func()) {
	c.serial++
	c.agenda.add(task{at: c.now.Add(d), serial: c.serial, do: do})
}

func (c *Cloud) newResource(owner *Project, name string) resource {
	c.serial++
	r := resource{ID: uuid.NewString(), Name: name, serial: c.serial, owner: owner}
	if owner != nil {
		r.projectID = owner.ID
	}
	return r
}

// hexID is the form of Keystone's IDs.
func hexID() string { return strings.ReplaceAll(uuid.NewString(), "-", "") }
