package scenarios

import (
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/harness"
)

func TestImageWithAColonInItsName(t *testing.T) {
	s := harness.New(t)
	id, err := s.Project.UploadImage(s.Ctx, "kube:v1.34")
	s.Must(err)

	m := s.Machine("worker", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Image.Filter = &infrav1.ImageFilter{Name: ptr.To("kube:v1.34")}
	}))

	harness.Equal(s, "the image", bootedFrom(m), id)
}

func TestApplicationCredentialInItsLastHour(t *testing.T) {
	s := harness.New(t)
	credential, err := applicationcredentials.Create(s.Ctx, s.Project.Identity, s.Project.UserID,
		applicationcredentials.CreateOpts{Name: "brief", ExpiresAt: ptr.To(time.Now().UTC().Add(45 * time.Minute))}).Extract()
	s.Must(err)
	s.Secret(credential.Secret)
	cloudsYAML := s.CloudsYAML(func(entry *clientconfig.Cloud) {
		entry.AuthType = clientconfig.AuthV3ApplicationCredential
		entry.AuthInfo = &clientconfig.AuthInfo{AuthURL: s.Proxy.AuthURL(), ApplicationCredentialID: credential.ID, ApplicationCredentialSecret: credential.Secret}
	})

	s.Machine("worker", withSecret(s, "brief", string(cloudsYAML))).Ready()
}

// To obey either key fails on a cloud without an admin endpoint for Nova, such as the simulator.
func TestInterfaceAndRegionsAreIgnored(t *testing.T) {
	s := harness.New(t)
	cloudsYAML := s.CloudsYAML(func(entry *clientconfig.Cloud) {
		entry.Interface = "admin"
		entry.Regions = []clientconfig.Region{{Name: s.Project.Region, Values: clientconfig.Cloud{EndpointType: "admin"}}}
	})

	s.Machine("worker", withSecret(s, "ignored", string(cloudsYAML))).Ready()
}
