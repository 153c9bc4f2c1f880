package cloud_test

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/image/v2/images"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/simulator"
)

func TestAnImagesNameMayHaveAColon(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		glance := cloudtest.Must(c.Connect().Client(t.Context(), cause.Glance))(t)
		cloudtest.Must(images.Create(t.Context(), glance, images.CreateOpts{Name: "kube:v1.34"}).Extract())(t)
		upstream := cloudtest.Must(c.Connect().Scope(t.Context()).NewImageClient())(t)
		// The last two find it under stock.
		for _, name := range []string{"kube:v1.34", "eq:kube:v1.34", "in:other,kube:v1.34"} {
			own, ownErr := c.Connect().Images(t.Context(), images.ListOpts{Name: name})
			theirs, theirErr := upstream.ListImages(images.ListOpts{Name: name})
			if len(own) != 1 || len(theirs) != 1 {
				t.Errorf("%s: Candor found %d (%v), and upstream %d (%v)", name, len(own), ownErr, len(theirs), theirErr)
			}
		}
	})
}
