package scenarios

import (
	"crypto/rand"
	"strings"
	"testing"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func inServerGroup(group infrav1.ServerGroupParam) harness.MachineOption {
	return harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.ServerGroup = &group })
}

func inSecurityGroup(group infrav1.SecurityGroupParam) harness.MachineOption {
	return harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.SecurityGroups = []infrav1.SecurityGroupParam{group} })
}

func TestUnknownNames(t *testing.T) {
	s := harness.New(t)
	cases := []struct {
		machine, reason, input string
		option                 harness.MachineOption
	}{
		{"flavor", api.FlavorNotFoundReason, "m9.nope", harness.Flavor("m9.nope")},
		{"keypair", api.KeyPairNotFoundReason, "late-key", keyPair("late-key")},
		{"zone", api.AvailabilityZoneNotFoundReason, "az-nope", harness.Zone("az-nope")},
		{"server-group", api.ServerGroupNotFoundReason, "late-spread",
			inServerGroup(infrav1.ServerGroupParam{Filter: &infrav1.ServerGroupFilter{Name: ptr.To("late-spread")}})},
		{"security-group", api.SecurityGroupNotFoundReason, "late-rules",
			inSecurityGroup(infrav1.SecurityGroupParam{Filter: &infrav1.SecurityGroupFilter{Name: "late-rules"}})},
		{"volume-type", api.VolumeTypeNotFoundReason, "ssd-nope", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
			spec.RootVolume = &infrav1.RootVolume{SizeGiB: 1, BlockDeviceVolume: infrav1.BlockDeviceVolume{Type: "ssd-nope"}}
		})},
		{"bootstrap", api.BootstrapDataNotFoundReason, "late-data", harness.Bootstrap("late-data")},
	}
	for _, c := range cases {
		s.Machine(c.machine, c.option)
	}
	for _, c := range cases {
		cannotCreate(s.Existing(c.machine), c.reason, c.input)
	}

	s.Must(s.Project.CreateKeyPair(s.Ctx, "late-key"))
	_, err := s.Project.CreateServerGroup(s.Ctx, "late-spread", "soft-anti-affinity")
	s.Must(err)
	_, err = s.Project.CreateSecurityGroup(s.Ctx, "late-rules")
	s.Must(err)
	s.Create(s.BootstrapSecret("late-data", "#cloud-config "+rand.Text()))
	for _, name := range []string{"keypair", "server-group", "security-group", "bootstrap"} {
		s.Existing(name).Ready().NeverFailed()
	}
}

// An ID needs no look-up, so here it is the cloud that refuses.
func TestUnknownIDs(t *testing.T) {
	s := harness.New(t)
	id := uuid.NewString()

	for reason, m := range map[string]*harness.Machine{
		api.FlavorNotFoundReason:        s.Machine("flavor", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) { spec.Flavor, spec.FlavorID = nil, &id })),
		api.ServerGroupNotFoundReason:   s.Machine("server-group", inServerGroup(infrav1.ServerGroupParam{ID: &id})),
		api.SecurityGroupNotFoundReason: s.Machine("security-group", inSecurityGroup(infrav1.SecurityGroupParam{ID: &id})),
		api.NetworkNotFoundReason:       s.Machine("network", withPorts(portOn(tenant.Network{ID: id}))),
	} {
		cannotCreate(m, reason, id)
	}
}

func TestPortQuota(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Ports, 0))
	m := s.Machine("worker")
	cannotCreate(m, api.QuotaExceededReason, "Quota exceeded for resources: ['port']")

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Ports, 1))
	m.Ready().NeverFailed()
}

func TestGigabytesQuota(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Gigabytes, 5))
	m := s.Machine("worker", harness.RootVolume(10))
	cannotCreate(m, api.QuotaExceededReason, "gigabytes quota", "Requested 10G, quota is 5G")

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Gigabytes, 10))
	m.Ready().NeverFailed()
}

func TestServerGroupMemberQuota(t *testing.T) {
	s := harness.New(t)
	group, err := s.Project.CreateServerGroup(s.Ctx, "spread", "soft-anti-affinity")
	s.Must(err)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.ServerGroupMembers, 1))
	s.Machine("first", inServerGroup(infrav1.ServerGroupParam{ID: &group})).Ready()

	m := s.Machine("second", inServerGroup(infrav1.ServerGroupParam{ID: &group}))
	cannotCreate(m, api.QuotaExceededReason, "too many servers in group")
	s.Machine("outside").Ready()

	s.Must(s.Project.SetQuota(s.Ctx, tenant.ServerGroupMembers, 2))
	m.Ready().NeverFailed()
}

// The checker looks for the data in every status, Event and log.
func TestBootstrapDataTooLong(t *testing.T) {
	s := harness.New(t)
	var data strings.Builder
	for data.Len() < 54_000 {
		data.WriteString(rand.Text())
	}
	secret := s.BootstrapSecret("long", data.String())
	s.Create(secret)
	deleted, mended := s.Machine("deleted", harness.Bootstrap("long")), s.Machine("mended", harness.Bootstrap("long"))
	cannotCreate(deleted, api.BootstrapDataTooLargeReason, "too long")
	cannotCreate(mended, api.BootstrapDataTooLargeReason, "too long")

	deleted.Delete().Gone()

	const longestThatFits = 49_149
	s.Patch(secret, func() { secret.Data["value"] = secret.Data["value"][:longestThatFits] })
	mended.Ready().NeverFailed()
}

func TestImageFilterMatchesSeveral(t *testing.T) {
	s := harness.New(t)
	kept, err := s.Project.UploadImage(s.Ctx, "flatcar-twice")
	s.Must(err)
	spare, err := s.Project.UploadImage(s.Ctx, "flatcar-twice")
	s.Must(err)
	m := s.Machine("worker", harness.Image("flatcar-twice"))
	cannotCreate(m, api.ImageAmbiguousReason, "flatcar-twice")

	s.Must(s.Project.DeleteImage(s.Ctx, spare))
	harness.Equal(s, "the server's image", bootedFrom(m), kept)
	m.NeverFailed().Has(api.InstanceReadyCondition, corev1.ConditionTrue, "")
}
