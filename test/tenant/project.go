package tenant

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/keypairs"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/projects"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/roles"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/users"
	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"sigs.k8s.io/yaml"
)

// KeyPair is the name of the keypair that a project's user has.
const KeyPair = "node-key"

// Project is one region of a throwaway project, which has one user of the same name.
type Project struct {
	ID, Name, UserID, Password, Region string
	// Clients are the user's, and Admin the administrator's.
	Clients
	Admin Clients
	// Net is the project's first network.
	Net Network

	cloud *Cloud
	// others are the project's further regions.
	others   []*Project
	fixtures *sync.Map
}

// NewProject makes a project with a user, a keypair, a network and unlimited quotas. Its name starts with "candor-".
func (c *Cloud) NewProject(ctx context.Context, label string) (*Project, error) {
	p := &Project{
		Name:     fmt.Sprintf("candor-%.40s-%s", label, strings.ToLower(rand.Text()[:6])),
		Password: "Pw1-" + rand.Text(),
		Region:   c.Endpoint.Region, Admin: c.Clients, cloud: c, fixtures: &sync.Map{},
	}
	err := p.createAccount(ctx)
	if err == nil {
		err = p.furnish(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making project %s: %w", p.Name, err), p.Remove(context.WithoutCancel(ctx)))
	}
	return p, nil
}

// InRegion furnishes the project in another region too. Removing p removes that as well.
func (p *Project) InRegion(ctx context.Context, region string) (*Project, error) {
	other := &Project{ID: p.ID, Name: p.Name, UserID: p.UserID, Password: p.Password, Region: region, cloud: p.cloud, fixtures: p.fixtures}
	endpoint := p.cloud.Endpoint
	endpoint.Region = region
	var userErr, adminErr error
	other.Clients, userErr = newClients(p.Compute.ProviderClient, endpoint)
	other.Admin, adminErr = newClients(p.Admin.Compute.ProviderClient, endpoint)
	if err := errors.Join(userErr, adminErr); err != nil {
		return nil, err
	}
	p.others = append(p.others, other)
	return other, other.furnish(ctx)
}

// Keep marks resources as the test's own, so that Inventory.Leftovers leaves them out. Whatever this package's
// methods create is marked already.
func (p *Project) Keep(ids ...string) {
	for _, id := range ids {
		p.fixtures.Store(id, true)
	}
}

// Entry returns the project's entry for a clouds.yaml, with Keystone at authURL.
func (p *Project) Entry(authURL string) clientconfig.Cloud {
	return clientconfig.Cloud{
		RegionName: p.Region, Interface: string(p.cloud.Endpoint.Availability), IdentityAPIVersion: "3",
		AuthInfo: &clientconfig.AuthInfo{
			AuthURL: authURL, Username: p.Name, Password: p.Password, UserDomainID: p.cloud.DomainID, ProjectID: p.ID,
		},
	}
}

// CloudsYAML returns a clouds.yaml with one entry.
func CloudsYAML(name string, entry clientconfig.Cloud) ([]byte, error) {
	return yaml.Marshal(clientconfig.Clouds{Clouds: map[string]clientconfig.Cloud{name: entry}})
}

func (p *Project) createAccount(ctx context.Context) error {
	identity, domain := p.Admin.Identity, p.cloud.DomainID
	project, err := projects.Create(ctx, identity, projects.CreateOpts{
		Name: p.Name, DomainID: domain, Description: "Made by Candor's tests, which also remove it.",
	}).Extract()
	if err != nil {
		return err
	}
	p.ID = project.ID
	user, err := users.Create(ctx, identity, users.CreateOpts{Name: p.Name, DomainID: domain, Password: p.Password}).Extract()
	if err != nil {
		return err
	}
	p.UserID = user.ID
	for _, role := range p.cloud.roleIDs {
		if err := roles.Assign(ctx, identity, role, roles.AssignOpts{UserID: p.UserID, ProjectID: p.ID}).ExtractErr(); err != nil {
			return err
		}
	}
	provider, err := p.cloud.login(ctx, gophercloud.AuthOptions{
		IdentityEndpoint: p.cloud.AuthURL(), Username: p.Name, DomainID: domain, Password: p.Password,
		Scope: &gophercloud.AuthScope{ProjectID: p.ID},
	})
	if err != nil {
		return err
	}
	clients, err := newClients(provider, p.cloud.Endpoint)
	if err == nil {
		p.Clients = clients
	}
	return err
}

func (p *Project) furnish(ctx context.Context) error {
	if err := p.liftQuotas(ctx); err != nil {
		return err
	}
	if err := p.CreateKeyPair(ctx, KeyPair); err != nil {
		return err
	}
	seen, err := all(ctx, images.List(p.Image, images.ListOpts{Name: Image}), images.ExtractImages)
	if err == nil && len(seen) == 0 {
		_, err = p.UploadImage(ctx, Image)
	}
	if err != nil {
		return err
	}
	p.Net, err = p.CreateNetwork(ctx, "nodes", "10.6.0.0/20")
	return err
}

// CreateApplicationCredential names the user's roles. Left to itself, a threaded Keystone may take those of another request's token.
// With expires nil, it lasts.
func (p *Project) CreateApplicationCredential(ctx context.Context, expires *time.Time) (*applicationcredentials.ApplicationCredential, error) {
	opts := applicationcredentials.CreateOpts{Name: rand.Text(), ExpiresAt: expires}
	for _, id := range p.cloud.roleIDs {
		opts.Roles = append(opts.Roles, applicationcredentials.Role{ID: id})
	}
	return applicationcredentials.Create(ctx, p.Identity, p.UserID, opts).Extract()
}

// CreateKeyPair gives the user a keypair whose private half nobody has.
func (p *Project) CreateKeyPair(ctx context.Context, name string) error {
	public, _, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	wire := slices.Concat([]byte("\x00\x00\x00\x0bssh-ed25519\x00\x00\x00\x20"), public)
	return keypairs.Create(ctx, p.Compute, keypairs.CreateOpts{
		Name: name, PublicKey: "ssh-ed25519 " + base64.StdEncoding.EncodeToString(wire),
	}).Err
}
