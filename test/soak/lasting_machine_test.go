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
	"github.com/capo-candor/candor/test/world"
)

// machineFault is a fault that lasts, with the machine that it holds up. world.mend lifts it.
type machineFault struct {
	ingress world.Ingress
	reason  string
	begin   func(*world.World)
}

func failingWrites(method, path string, s world.Shape) func(*world.World) {
	return func(w *world.World) {
		w.Injector.Add(faults.Rule{Method: method, Path: path, Do: faults.GatewayError(http.StatusBadGateway)})
		w.CreateMachine("m", s)
	}
}

func troubledCloud(trouble func(*simulator.Settings), s world.Shape) func(*world.World) {
	return func(w *world.World) {
		w.Knobs.Configure(trouble)
		w.CreateMachine("m", s)
	}
}

var machineFaults = map[string]machineFault{
	"5xx for a member":          {world.LoadBalancer, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/members$", world.Shape{ControlPlane: true})},
	"5xx for the API address":   {world.FloatingIP, api.CloudUnavailableReason, failingWrites(http.MethodPut, "/floatingips/", world.Shape{ControlPlane: true})},
	"5xx for a pool's address":  {world.NoIngress, api.CloudUnavailableReason, failingWrites(http.MethodPut, "/floatingips/", world.Shape{Pooled: true})},
	"5xx for a port":            {world.NoIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/ports$", world.Shape{})},
	"5xx for a volume":          {world.NoIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/volumes$", world.Shape{Rich: true})},
	"5xx for a server":          {world.NoIngress, api.CloudUnavailableReason, failingWrites(http.MethodPost, "/servers$", world.Shape{})},
	"members that end in ERROR": {world.LoadBalancer, api.LoadBalancerMemberErrorReason, troubledCloud(func(s *simulator.Settings) { s.FailMembers = true }, world.Shape{ControlPlane: true})},
	"volumes that end in error": {world.NoIngress, api.VolumeCreateFailedReason, troubledCloud(func(s *simulator.Settings) { s.VolumeFault = "Full." }, world.Shape{Rich: true})},
	"builds that fail": {world.NoIngress, api.NoValidHostReason, func(w *world.World) {
		w.RepeatBuilds()
		w.FailBuilds(world.NoHost)
		w.CreateMachine("m", world.Shape{})
	}},
	"a full server group": {world.NoIngress, api.QuotaExceededReason, (*world.World).CreateInFullGroup},
	"a wrong password": {world.NoIngress, api.AuthenticationFailedReason, func(w *world.World) {
		w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = world.WrongPassword }))
		w.CreateMachine("m", world.Shape{})
	}},
	"5xx for a deletion": {world.NoIngress, api.CloudUnavailableReason, func(w *world.World) {
		failingWrites(http.MethodDelete, "/ports/", world.Shape{})(w)
		w.Converge(time.Hour)
		w.DeleteMachine("m")
	}},
}

// slowDown starts a manager whose retries and polls are ten times as far apart. Two days are
// then still some 600 tries, and take a tenth of the time to play.
func slowDown(w *world.World) {
	w.Locked(func() {
		w.Tune = func(o *controllers.Options) {
			for _, timer := range []*time.Duration{&o.RetryMaxDelay, &o.LateCreateWindow, &o.PollInterval, &o.BusyPollInterval} {
				*timer *= 10
			}
		}
	})
	w.Restart(time.Second)
}

// machineBytes is the size of the OpenStackMachines and OpenStackServers.
func machineBytes(w *world.World) (size int) {
	for _, list := range []client.ObjectList{&infrav1.OpenStackMachineList{}, &infrav1alpha1.OpenStackServerList{}} {
		w.Kube.List(list)
		w.Must(meta.EachListItem(list, func(item runtime.Object) error {
			encoded, err := json.Marshal(item)
			size += len(encoded)
			return err
		}))
	}
	return size
}

// peakMachineBytes looks at every phase of the retries.
func peakMachineBytes(w *world.World) (peak int) {
	for range 200 {
		time.Sleep(37 * time.Second)
		peak = max(peak, machineBytes(w))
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
			world.MustPlay(t, world.Setup{Ingress: fault.ingress, Cloud: world.BriskCloud}, func(w *world.World) {
				slowDown(w)
				fault.begin(w)
				w.Within(time.Hour, w.Expect("m", world.HasReason(fault.reason)))
				size, events := peakMachineBytes(w), len(w.Recorder.History().Events)

				w.Within(48*time.Hour, w.Expect("m", world.HasReason(fault.reason)))

				w.ExpectAtMost("bytes in the objects", peakMachineBytes(w), size+slack)
				w.ExpectAtMost("Events", len(w.Recorder.History().Events), events)
				w.Must(w.Project.SetQuota(w.Ctx, tenant.ServerGroupMembers, tenant.Unlimited))
				mend(w)
				w.Converge(2 * time.Hour)
				w.TearDown(time.Hour)
			})
		})
	}
}
