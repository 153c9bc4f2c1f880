package simulator

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Project stages, in one project and all regions, what no API can ask for.
type Project struct {
	// consoles are by the server's name.
	consoles map[string]string
	resource
	cloud       *Cloud
	description string
	enabled     bool
	settings    Settings
	// held is the work that a Stuck setting keeps from finishing.
	held []func()
}

// Account is a project and a user who is a member of it.
type Account struct {
	ProjectID, ProjectName     string
	UserID, UserName, Password string
}

// NewAccount creates a project without quotas and a user of the same name, who
// has the keypair named Keypair. It panics if the name is taken.
func (c *Cloud) NewAccount(name string) Account {
	c.enter()
	defer c.leave()
	if len(c.projects.named(name))+len(c.users.named(name)) > 0 {
		panic(fmt.Sprintf("simulator: a project or user is already named %q", name))
	}
	p, u := c.addProject(name), c.addUser(name, "password-"+hexID())
	u.grant(p, "member", "load-balancer_member")
	for _, r := range c.regions {
		r.addKeypair(u, Keypair, "")
		r.liftQuotas(p)
	}
	return Account{ProjectID: p.ID, ProjectName: name, UserID: u.ID, UserName: name, Password: u.password}
}

// NewMember gives the project another user.
func (p *Project) NewMember() (name, password string) {
	p.cloud.enter()
	defer p.cloud.leave()
	u := p.cloud.addUser("member-"+hexID(), "password-"+hexID())
	u.grant(p, "member")
	return u.Name, u.password
}

// CloudsYAML returns a clouds.yaml with one entry for the account, in RegionOne.
func (a Account) CloudsYAML(cloudName, authURL string) []byte {
	return fmt.Appendf(nil, `clouds:
  %q:
    region_name: %s
    auth:
      auth_url: %q
      username: %q
      password: %q
      project_name: %q
      user_domain_name: %s
      project_domain_name: %[7]s
`, cloudName, RegionOne, authURL, a.UserName, a.Password, a.ProjectName, Domain)
}

// Project returns the project with an ID. It panics if there is none.
func (c *Cloud) Project(id string) *Project {
	c.enter()
	defer c.leave()
	p, ok := c.projects.byID[id]
	if !ok {
		panic(fmt.Sprintf("simulator: no project has the ID %q", id))
	}
	return p
}

// Configure changes the project's settings. Work in progress keeps its end time.
func (p *Project) Configure(change func(*Settings)) {
	p.cloud.enter()
	defer p.cloud.leave()
	p.settings.MissingExtensions = slices.Clone(p.settings.MissingExtensions)
	p.settings.BalancerProviders = slices.Clone(p.settings.BalancerProviders)
	change(&p.settings)
	held := p.held
	p.held = nil
	for _, resume := range held {
		resume()
	}
}

// unless does the work now, or else as soon as the setting is cleared.
func (p *Project) unless(stuck *bool, do func()) {
	if *stuck {
		p.held = append(p.held, func() { p.unless(stuck, do) })
		return
	}
	do()
}

// clock returns t as the project's cloud reports it.
func (p *Project) clock(t time.Time) time.Time { return t.Add(p.settings.ClockSkew).UTC() }

// stamp formats the present as the project's cloud reports it.
func (p *Project) stamp(layout string) string { return p.clock(p.cloud.now).Format(layout) }

// ExpireTokens ends the project's tokens at once, before the time that they state.
func (p *Project) ExpireTokens() {
	p.cloud.enter()
	defer p.cloud.leave()
	for _, t := range p.cloud.tokens {
		if t.project == p {
			t.expires = p.cloud.now
		}
	}
}

// RevokeTokens revokes the project's tokens. See Settings.TokenCacheTime.
func (p *Project) RevokeTokens() {
	p.cloud.enter()
	defer p.cloud.leave()
	p.cloud.revokeTokens(func(t *token) bool { return t.project == p })
}

// SetServerStatus puts a server in one of Nova's states, such as MIGRATING, until
// something else changes it. A build or action in progress is abandoned.
func (p *Project) SetServerStatus(id, status string) error {
	state, known := serverStates[status]
	if !known {
		return fmt.Errorf("%q is not a status that a live server can have", status)
	}
	return edit(p, "server", id, func(r *region) *table[*server] { return &r.servers }, func(s *server) {
		if s.deleted.IsZero() {
			s.enter(state)
		}
	})
}

// SetVolumeStatus sets a volume's status, such as error_deleting.
func (p *Project) SetVolumeStatus(id, status string) error {
	return edit(p, "volume", id, volumeKind.table, func(v *volume) { v.Status = status })
}

// SetLoadBalancerStatus sets a load balancer's provisioning status, such as ERROR.
func (p *Project) SetLoadBalancerStatus(id, status string) error {
	return edit(p, "load balancer", id, balancerKind.table, func(b *balancer) { b.ProvisioningStatus = status })
}

// SetConsole sets the console log of the servers with a name.
func (p *Project) SetConsole(server, log string) {
	p.cloud.enter()
	defer p.cloud.leave()
	if p.consoles == nil {
		p.consoles = map[string]string{}
	}
	p.consoles[server] = log
}

// SetPoolStatus sets the provisioning status of a load balancer's pool alone.
func (p *Project) SetPoolStatus(id, status string) error {
	return edit(p, "pool", id, poolKind.table, func(x *pool) { x.ProvisioningStatus = status })
}

// SetMemberStatus sets the provisioning status of a member alone.
func (p *Project) SetMemberStatus(id, status string) error {
	return edit(p, "member", id, memberKind.table, func(m *member) { m.ProvisioningStatus = status })
}

// SetMemberOnline has a member's health checks pass, whatever its provisioning status.
func (p *Project) SetMemberOnline(id string) error {
	return edit(p, "member", id, memberKind.table, func(m *member) { m.OperatingStatus = "ONLINE" })
}

func edit[T row](p *Project, noun, id string, in func(*region) *table[T], change func(T)) error {
	p.cloud.enter()
	defer p.cloud.leave()
	for _, r := range p.cloud.regions {
		if item, ok := in(r).byProject[p.ID][id]; ok {
			change(item)
			return nil
		}
	}
	return fmt.Errorf("project %s has no %s with the ID %q", p.Name, noun, id)
}

// MoveToAnotherHost is a live migration that no poll has seen under way.
func (p *Project) MoveToAnotherHost(id string) error {
	return edit(p, "server", id, func(r *region) *table[*server] { return &r.servers }, func(s *server) {
		s.number++
		s.touch()
	})
}

// SeedServers adds n ACTIVE servers without ports to RegionOne, as another user
// would have made them an hour ago, and returns their IDs.
func (p *Project) SeedServers(n int, namePrefix string) []string {
	p.cloud.enter()
	defer p.cloud.leave()
	r, then := p.cloud.regions[0], p.cloud.now.Add(-time.Hour)
	ids := make([]string, n)
	for i := range ids {
		ids[i] = r.servers.add(&server{
			resource: p.cloud.newResource(p, fmt.Sprintf("%s-%d", strings.TrimSuffix(namePrefix, "-"), i)),
			region:   r, userID: digest("stranger")[:32], flavor: r.flavors.named(Flavor)[0], host: host{zone: zones[0]}, scheduled: true,
			state: serverStates["ACTIVE"], created: then, updated: then, launched: then,
		}).ID
	}
	return ids
}
