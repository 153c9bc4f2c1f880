package cloud

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// services gives each service's catalog types, best first, and its client.
var services = map[cause.Service]struct {
	types  []string
	client func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)
}{
	cause.Nova:     {[]string{"compute"}, openstack.NewComputeV2},
	cause.Neutron:  {[]string{"network"}, openstack.NewNetworkV2},
	cause.Glance:   {[]string{"image"}, openstack.NewImageV2},
	cause.Cinder:   {[]string{"volumev3", "block-storage", "block-store", "volume"}, openstack.NewBlockStorageV3},
	cause.Octavia:  {[]string{"load-balancer"}, openstack.NewLoadBalancerV2},
	cause.Keystone: {[]string{"identity"}, newIdentityV3},
}

// newIdentityV3 takes the catalog's endpoint, with or without its version. gophercloud's needs a login of its own.
func newIdentityV3(provider *gophercloud.ProviderClient, options gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error) {
	endpoint, err := provider.EndpointLocator(options)
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: strings.TrimSuffix(endpoint, "v3/") + "v3/"}, err
}

func isUnused(entry tokens.CatalogEntry) bool {
	for _, service := range services {
		if slices.Contains(service.types, entry.Type) {
			return false
		}
	}
	return true
}

var oldCinder = regexp.MustCompile(`/v[12](/|$)`)

// place is a region, seen through one interface.
type place struct {
	region       string
	availability gophercloud.Availability
}

func (s *session) endpoints(service cause.Service, availability gophercloud.Availability) []tokens.Endpoint {
	var found []tokens.Endpoint
	for _, serviceType := range services[service].types {
		for _, entry := range s.catalog {
			if entry.Type != serviceType {
				continue
			}
			for _, endpoint := range entry.Endpoints {
				if endpoint.Interface == string(availability) && (service != cause.Cinder || !oldCinder.MatchString(endpoint.URL)) {
					found = append(found, endpoint)
				}
			}
		}
	}
	return found
}

func regionOf(endpoint tokens.Endpoint) string { return cmp.Or(endpoint.RegionID, endpoint.Region) }

// place picks the region as stock does, the catalog's first if none is named,
// so that both look for a machine in the same one.
func (s *session) place(creds *Credentials) (place, error) {
	computes := s.endpoints(cause.Nova, creds.availability)
	for _, endpoint := range computes {
		if creds.region == "" || creds.region == endpoint.Region || creds.region == endpoint.RegionID {
			return place{regionOf(endpoint), creds.availability}, nil
		}
	}
	var offered []string
	for _, endpoint := range computes {
		offered = append(offered, regionOf(endpoint))
	}
	slices.Sort(offered)
	where := "any region"
	if creds.region != "" {
		where = "region " + strconv.Quote(creds.region)
	}
	return place{}, cause.New(api.EndpointNotFoundReason, "Keystone's catalog has no %s endpoint for Nova in %s; its regions are %s",
		creds.availability, where, quoted(slices.Compact(offered)))
}

func (s *session) offers(at place) bool {
	return slices.ContainsFunc(s.endpoints(cause.Nova, at.availability), func(endpoint tokens.Endpoint) bool { return regionOf(endpoint) == at.region })
}

func (s *session) endpoint(service cause.Service, at place) (string, error) {
	candidates := s.endpoints(service, at.availability)
	for _, endpoint := range candidates {
		if regionOf(endpoint) == at.region {
			return gophercloud.NormalizeURL(endpoint.URL), nil
		}
	}
	// With one compute region, a service filed under another name can only be meant for it.
	if len(candidates) > 0 && len(s.endpoints(cause.Nova, at.availability)) == 1 {
		return gophercloud.NormalizeURL(candidates[0].URL), nil
	}
	return "", cause.New(api.EndpointNotFoundReason, "Keystone's catalog has no %s endpoint for %s in region %q", at.availability, service, at.region)
}
