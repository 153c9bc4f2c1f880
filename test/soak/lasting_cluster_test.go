package soak

import (
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// infrastructureFault is a fault that lasts. begin returns the object that it holds up.
type infrastructureFault struct {
	reason string
	begin  func(*world.World) conditions.Getter
}

func theCluster() conditions.Getter {
	return &infrav1.OpenStackCluster{ObjectMeta: world.Named(world.ClusterName)}
}

func failingForCluster(method, path string, b world.Blueprint) func(*world.World) conditions.Getter {
	return func(w *world.World) conditions.Getter {
		w.Injector.Add(faults.Rule{Method: method, Path: path, Do: faults.GatewayError(http.StatusBadGateway)})
		b.Create(w)
		return theCluster()
	}
}

var ungroupedCluster = world.BalancedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSecurityGroups = nil })

var infrastructureFaults = map[string]infrastructureFault{
	"5xx for the API's floating IP": {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/floatingips$", world.ExistingNetwork)},
	"5xx for attaching it":          {api.CloudUnavailableReason, failingForCluster(http.MethodPut, "/floatingips/", ungroupedCluster)},
	"5xx for a network":             {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/networks$", ungroupedCluster)},
	"5xx for a load balancer":       {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/loadbalancers$", ungroupedCluster)},
	"5xx for a pool's floating IP": {api.CloudUnavailableReason, func(w *world.World) conditions.Getter {
		w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/floatingips$", Do: faults.GatewayError(http.StatusBadGateway)})
		world.AddressPool{}.Create(w)
		w.CreateClaim(world.ClaimName)
		return world.ThePool()
	}},
	"a quota": {api.QuotaExceededReason, func(w *world.World) conditions.Getter {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, 0))
		world.ExistingNetwork.Create(w)
		return theCluster()
	}},
	"a wrong password": {api.AuthenticationFailedReason, func(w *world.World) conditions.Getter {
		w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = world.WrongPassword }))
		world.ExistingNetwork.Create(w)
		return theCluster()
	}},
}

func hasCause(w *world.World, object conditions.Getter, reason string) func() []string {
	return func() []string {
		w.Must(w.Kube.Get(client.ObjectKeyFromObject(object), object))
		if got := conditions.GetReason(object, api.ResourcesReadyCondition); got != reason {
			return []string{"ResourcesReady has the reason " + got}
		}
		return nil
	}
}

// peakBytes looks at every phase of the retries.
func peakBytes(w *world.World, object client.Object) (peak int) {
	for range 200 {
		time.Sleep(37 * time.Second)
		w.Must(w.Kube.Get(client.ObjectKeyFromObject(object), object))
		encoded, err := json.Marshal(object)
		w.Must(err)
		peak = max(peak, len(encoded))
	}
	return peak
}

// eventObjects counts a standing Event once, however often it is rewritten.
func eventObjects(w *world.World) int {
	names := map[string]bool{}
	for _, v := range w.Recorder.History().Events {
		names[v.Object.Name] = true
	}
	return len(names)
}

func TestClustersAndPoolsStayFlatWhileAFaultLastsTwoDays(t *testing.T) {
	t.Parallel()
	// Counters gain digits, and the jitter decides whether one more create is within its window.
	const slack = 256
	for name, fault := range infrastructureFaults {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				slowDown(w)
				object := fault.begin(w)
				w.Within(time.Hour, hasCause(w, object, fault.reason))
				size, events := peakBytes(w, object), eventObjects(w)

				w.Within(48*time.Hour, hasCause(w, object, fault.reason))

				w.ExpectAtMost("bytes in the object", peakBytes(w, object), size+slack)
				w.ExpectAtMost("Events", eventObjects(w), events)
				w.Injector.RemoveRules()
				w.RestoreCredentials()
				w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, tenant.Unlimited))
				w.Await(time.Hour, hasCause(w, object, ""))
				w.ExpectAtMost("floating IPs", len(w.Knobs.Snapshot().FloatingIPs), 1)
			})
		})
	}
}
