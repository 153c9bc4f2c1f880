package cloud_test

import (
	"net/url"
	"regexp"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/networks"

	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

func TestAFilterOutlivesANextLinkThatDropsIt(t *testing.T) {
	inCloud(t, simulator.Settings{PageSize: 2}, func(t *testing.T, c *cloudtest.Cloud) {
		neutron := cloudtest.Must(c.Connect().Scope(t.Context()).NewNetworkClient())(t)
		for range 5 {
			cloudtest.Must(neutron.CreateNetwork(networks.CreateOpts{Name: "wanted"}))(t)
			cloudtest.Must(neutron.CreateNetwork(networks.CreateOpts{Name: "other"}))(t)
		}
		// This is the link of an Octavia whose pages have no limit. It would refuse that limit itself.
		query := regexp.MustCompile(`\?[^"]*(marker=[\w-]+)[^"]*`)
		c.Add(faults.Rule{Service: faults.Network, Do: faults.EditBody(func(body []byte) []byte {
			return query.ReplaceAll(body, []byte("?limit=None&$1"))
		})})

		own, ownErr := c.Connect().Resources(t.Context(), cloud.NetworkKind, url.Values{"name": {"wanted"}})
		upstream, upstreamErr := neutron.ListNetwork(networks.ListOpts{Name: "wanted"})

		if len(own) != 5 || len(upstream) != 5 {
			t.Errorf("of 5 networks Candor found %d (%v), and upstream %d (%v)", len(own), ownErr, len(upstream), upstreamErr)
		}
	})
}
