package soak

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// machineFault is a fault that lasts, with the machine that it holds up. world.mend lifts it.
type machineFault struct {
	ingress ingress
	reason  string
	begin   func(*world)
}

func failingWrites(method, path string, s shape) func(*world) {
	return func(w *world) {
		w.injector.Add(faults.Rule{Method: method, Path: path, Do: faults.GatewayError(http.StatusBadGateway)})
		w.createMachine("m", s)
	}
}

func troubledCloud(trouble func(*simulator.Settings), s shape) func(*world) {
	return func(w *world) {
		w.knobs.Configure(trouble)
		w.createMachine("m", s)
	}
}

var machineFaults = map[string]machineFault{
	"5xx for a member":          {loadBalancer, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/members$", shape{controlPlane: true})},
	"5xx for the API address":   {floatingIP, api.CloudUnavailableReason, failingWrites(http.MethodPut, "/floatingips/", shape{controlPlane: true})},
	"5xx for a pool's address":  {noIngress, api.CloudUnavailableReason, failingWrites(http.MethodPut, "/floatingips/", shape{pooled: true})},
	"5xx for a port":            {noIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/ports$", shape{})},
	"5xx for a volume":          {noIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/volumes$", shape{rich: true})},
	"5xx for a server":          {noIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/servers$", shape{})},
	"members that end in ERROR": {loadBalancer, api.LoadBalancerMemberErrorReason, troubledCloud(func(s *simulator.Settings) { s.FailMembers = true }, shape{controlPlane: true})},
	"volumes that end in error": {noIngress, api.VolumeCreateFailedReason, troubledCloud(func(s *simulator.Settings) { s.VolumeFault = "Full." }, shape{rich: true})},
	"builds that fail": {noIngress, api.NoValidHostReason, func(w *world) {
		w.repeatBuilds()
		w.failBuilds(noHost)
		w.createMachine("m", shape{})
	}},
	"a full server group": {noIngress, api.QuotaExceededReason, (*world).createInFullGroup},
	"a wrong password": {noIngress, api.AuthenticationFailedReason, func(w *world) {
		w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = wrongPassword }))
		w.createMachine("m", shape{})
	}},
	"5xx for a deletion": {noIngress, api.CloudUnavailableReason, func(w *world) {
		failingWrites(http.MethodDelete, "/ports/", shape{})(w)
		w.converge(time.Hour)
		w.deleteMachine("m")
	}},
}

// slowDown starts a manager whose retries and polls are ten times as far apart. Two days are
// then still some 600 tries, and take a tenth of the time to play.
func (w *world) slowDown() {
	w.locked(func() {
		w.tune = func(o *controllers.Options) {
			for _, timer := range []*time.Duration{&o.RetryMaxDelay, &o.LateCreateWindow, &o.PollInterval, &o.BusyPollInterval} {
				*timer *= 10
			}
		}
	})
	w.restart(time.Second)
}

// machineBytes is the size of the OpenStackMachines and OpenStackServers.
func (w *world) machineBytes() (size int) {
	for _, list := range []client.ObjectList{&infrav1.OpenStackMachineList{}, &infrav1alpha1.OpenStackServerList{}} {
		w.kube.List(list)
		w.must(meta.EachListItem(list, func(item runtime.Object) error {
			encoded, err := json.Marshal(item)
			size += len(encoded)
			return err
		}))
	}
	return size
}

// peakMachineBytes looks at every phase of the retries.
func (w *world) peakMachineBytes() (peak int) {
	for range 200 {
		time.Sleep(37 * time.Second)
		peak = max(peak, w.machineBytes())
	}
	return peak
}

func TestMachinesStayFlatWhileAFaultLastsTwoDays(t *testing.T) {
	t.Parallel()
	// Counters gain digits, and the jitter decides whether one more create is within its window.
	const slack = 256
	for name, fault := range machineFaults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustPlay(t, setup{fault.ingress, briskCloud}, func(w *world) {
				w.slowDown()
				fault.begin(w)
				w.within(time.Hour, w.expect("m", hasReason(fault.reason)))
				size, events := w.peakMachineBytes(), len(w.recorder.History().Events)

				w.within(48*time.Hour, w.expect("m", hasReason(fault.reason)))

				w.expectAtMost("bytes in the objects", w.peakMachineBytes(), size+slack)
				w.expectAtMost("Events", len(w.recorder.History().Events), events)
				w.must(w.project.SetQuota(w.ctx, tenant.ServerGroupMembers, tenant.Unlimited))
				w.mend()
				w.converge(2 * time.Hour)
				w.tearDown(time.Hour)
			})
		})
	}
}
