package preflight

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/resolve"
)

// project answers, by reading, what the controllers learn from the cloud's refusal of a write. Each list is read once.
type project struct {
	*cloud.Connection
	needs map[resource]*need

	keyPairs, serverNames         func() ([]string, *cause.Cause)
	zones                         map[cause.Service]func() ([]string, *cause.Cause)
	volumeTypes, externalNetworks func() ([]cloud.Named, *cause.Cause)
	serverGroups                  func() ([]cloud.ServerGroup, *cause.Cause)
	usages                        map[cause.Service]func() (map[string]usage, error)
	// spaces is by the name of the need.
	spaces map[string]space
}

func newProject(ctx context.Context, connection *cloud.Connection, needs map[resource]*need) *project {
	p := &project{Connection: connection, needs: needs, zones: map[cause.Service]func() ([]string, *cause.Cause){}}
	p.spaces, p.usages = map[string]space{}, p.usageReaders(ctx)
	p.serverNames = sync.OnceValues(func() (names []string, why *cause.Cause) {
		err := p.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
			for _, server := range page {
				if !server.Deleted() {
					names = append(names, server.Name)
				}
			}
			return true
		})
		slices.Sort(names)
		return names, cause.Of(err)
	})
	p.keyPairs = sync.OnceValues(func() (names []string, why *cause.Cause) {
		answer, err := get[struct {
			KeyPairs []struct{ KeyPair cloud.Named }
		}](ctx, p, cause.Nova, "to list keypairs", "os-keypairs")
		for _, item := range answer.KeyPairs {
			names = append(names, item.KeyPair.Name)
		}
		return names, unchecked(err)
	})
	p.externalNetworks = sync.OnceValues(func() ([]cloud.Named, *cause.Cause) {
		answer, err := get[struct{ Networks []cloud.Named }](ctx, p, cause.Neutron, "to list networks", "networks?router:external=true")
		return answer.Networks, unchecked(err)
	})
	p.volumeTypes = sync.OnceValues(func() ([]cloud.Named, *cause.Cause) {
		answer, err := get[struct {
			Types []cloud.Named `json:"volume_types"`
		}](ctx, p, cause.Cinder, "to list volume types", "types")
		return answer.Types, unchecked(err)
	})
	p.serverGroups = sync.OnceValues(func() ([]cloud.ServerGroup, *cause.Cause) {
		answer, err := get[struct {
			Groups []cloud.ServerGroup `json:"server_groups"`
		}](ctx, p, cause.Nova, "to list server groups", "os-server-groups")
		return answer.Groups, unchecked(err)
	})
	for _, service := range []cause.Service{cause.Nova, cause.Cinder} {
		p.zones[service] = sync.OnceValues(func() ([]string, *cause.Cause) { return p.listZones(ctx, service) })
	}
	return p
}

func get[Answer any](ctx context.Context, p *project, service cause.Service, what, path string) (answer Answer, err error) {
	client, err := p.Client(ctx, service)
	if err != nil {
		return answer, err
	}
	_, err = client.Get(ctx, client.ResourceBaseURL()+path, &answer, nil) //nolint:bodyclose // gophercloud closes it.
	return answer, cloud.Translate(cause.Call{Service: service, What: what}, err)
}

// unchecked explains a failed read. A policy against it is no problem for the controllers, which never make it.
func unchecked(err error) *cause.Cause {
	why := cause.Of(err)
	if why != nil && why.Reason == api.PolicyForbidsReason {
		return cause.New(NotCheckedReason, "%s", strings.TrimSuffix(why.Message, why.Entry().Next))
	}
	return why
}

func (p *project) listZones(ctx context.Context, service cause.Service) (names []string, why *cause.Cause) {
	answer, err := get[struct {
		AvailabilityZoneInfo []struct {
			ZoneName  string
			ZoneState struct{ Available bool }
		}
	}](ctx, p, service, "to list availability zones", "os-availability-zone")
	for _, zone := range answer.AvailabilityZoneInfo {
		if zone.ZoneState.Available {
			names = append(names, zone.ZoneName)
		}
	}
	return names, unchecked(err)
}

func namesOf(resources []cloud.Named) []string {
	names := make([]string, len(resources))
	for i, r := range resources {
		names[i] = r.Name
	}
	return names
}

func listed(names []string) string {
	if len(names) == 0 {
		return "none"
	}
	return cause.ListNames(slices.Sorted(slices.Values(names)), 10)
}

// notAmong opens with the controllers' sentence for a missing input, and goes on with what there is instead.
func notAmong(reason string, inputs cause.Inputs, holder string, names []string) *cause.Cause {
	return cause.New(reason, "%s%s has: %s", inputs.Lead(reason), holder, listed(names))
}

func (p *project) hasKeyPair(name string) *cause.Cause {
	names, why := p.keyPairs()
	if why != nil || slices.Contains(names, name) {
		return why
	}
	return notAmong(api.KeyPairNotFoundReason, cause.Inputs{KeyPair: name}, "The user", names)
}

func (p *project) hasZone(service cause.Service, zone string) *cause.Cause {
	names, why := p.zones[service]()
	// An administrator may write zone:host, or :host.
	name, _, _ := strings.Cut(zone, ":")
	if why != nil || name == "" || slices.Contains(names, name) {
		return why
	}
	return notAmong(api.AvailabilityZoneNotFoundReason, cause.Inputs{Zone: zone}, string(service), names)
}

// volumeType returns the name of the type with this name or ID.
func (p *project) volumeType(wanted string) (string, *cause.Cause) {
	types, why := p.volumeTypes()
	if why != nil {
		return "", why
	}
	if i := slices.IndexFunc(types, func(t cloud.Named) bool { return t.Name == wanted || t.ID == wanted }); i >= 0 {
		return types[i].Name, nil
	}
	return "", notAmong(api.VolumeTypeNotFoundReason, cause.Inputs{VolumeType: wanted}, "Cinder", namesOf(types))
}

func (p *project) serverGroup(id string) (cloud.ServerGroup, *cause.Cause) {
	all, why := p.serverGroups()
	if why != nil {
		return cloud.ServerGroup{}, why
	}
	var ids []string
	for _, group := range all {
		if group.ID == id {
			return group, nil
		}
		ids = append(ids, group.ID)
	}
	return cloud.ServerGroup{}, notAmong(api.ServerGroupNotFoundReason, cause.Inputs{ServerGroup: id}, "The project", ids)
}

func (p *project) flavorByID(ctx context.Context, spec *infrav1alpha1.OpenStackServerSpec) (cloud.Flavor, *cause.Cause) {
	answer, err := get[struct{ Flavor cloud.Flavor }](ctx, p, cause.Nova, "to show the flavor", "flavors/"+url.PathEscape(*spec.FlavorID))
	return answer.Flavor, cause.Explain(err, resolve.Inputs(spec))
}

// network returns the ID of a network that exists.
func (p *project) network(ctx context.Context, param *infrav1.NetworkParam) (string, *cause.Cause) {
	if param.ID == nil {
		return resolve.Resolver{Cloud: p.Connection}.Network(ctx, param)
	}
	switch found, err := p.Networks(ctx, networks.ListOpts{ID: *param.ID}); {
	case err != nil:
		return "", cause.Of(err)
	case len(found) == 0 || *param.ID == "":
		return "", cause.New(api.NetworkNotFoundReason, "Network %q matches no network in Neutron", *param.ID)
	default:
		return *param.ID, nil
	}
}

func (p *project) hasSecurityGroup(ctx context.Context, id string) *cause.Cause {
	found, err := p.SecurityGroups(ctx, groups.ListOpts{ID: id})
	if err == nil && len(found) == 0 {
		return cause.New(api.SecurityGroupNotFoundReason, "Security group %q matches no security group in Neutron", id)
	}
	return cause.Of(err)
}
