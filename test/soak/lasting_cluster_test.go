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
)

// infrastructureFault is a fault that lasts. begin returns the object that it holds up.
type infrastructureFault struct {
	reason string
	begin  func(*world) conditions.Getter
}

func theCluster() conditions.Getter { return &infrav1.OpenStackCluster{ObjectMeta: named(clusterName)} }

func failingForCluster(method, path string, b blueprint) func(*world) conditions.Getter {
	return func(w *world) conditions.Getter {
		w.injector.Add(faults.Rule{Method: method, Path: path, Do: faults.GatewayError(http.StatusBadGateway)})
		b.create(w)
		return theCluster()
	}
}

var ungroupedCluster = balancedCluster.with(func(s *infrav1.OpenStackClusterSpec) { s.ManagedSecurityGroups = nil })

var infrastructureFaults = map[string]infrastructureFault{
	"5xx for the API's floating IP": {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/floatingips$", existingNetwork)},
	"5xx for attaching it":          {api.CloudUnavailableReason, failingForCluster(http.MethodPut, "/floatingips/", ungroupedCluster)},
	"5xx for a network":             {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/networks$", ungroupedCluster)},
	"5xx for a load balancer":       {api.CloudUnavailableReason, failingForCluster(http.MethodPost, "/loadbalancers$", ungroupedCluster)},
	"5xx for a pool's floating IP": {api.CloudUnavailableReason, func(w *world) conditions.Getter {
		w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/floatingips$", Do: faults.GatewayError(http.StatusBadGateway)})
		addressPool{}.create(w)
		w.createClaim(claimName)
		return thePool()
	}},
	"a quota": {api.QuotaExceededReason, func(w *world) conditions.Getter {
		w.must(w.project.SetQuota(w.ctx, tenant.FloatingIPs, 0))
		existingNetwork.create(w)
		return theCluster()
	}},
	"a wrong password": {api.AuthenticationFailedReason, func(w *world) conditions.Getter {
		w.setSecret(fixture.CredentialsName, w.cloudsYAML(func(auth *clientconfig.AuthInfo) { auth.Password = wrongPassword }))
		existingNetwork.create(w)
		return theCluster()
	}},
}

func (w *world) hasCause(object conditions.Getter, reason string) func() []string {
	return func() []string {
		w.must(w.kube.Get(client.ObjectKeyFromObject(object), object))
		if got := conditions.GetReason(object, api.ResourcesReadyCondition); got != reason {
			return []string{"ResourcesReady has the reason " + got}
		}
		return nil
	}
}

// peakBytes looks at every phase of the retries.
func (w *world) peakBytes(object client.Object) (peak int) {
	for range 200 {
		time.Sleep(37 * time.Second)
		w.must(w.kube.Get(client.ObjectKeyFromObject(object), object))
		encoded, err := json.Marshal(object)
		w.must(err)
		peak = max(peak, len(encoded))
	}
	return peak
}

// eventObjects counts a standing Event once, however often it is rewritten.
func (w *world) eventObjects() int {
	names := map[string]bool{}
	for _, v := range w.recorder.History().Events {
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
			playCluster(t, func(w *world) {
				w.slowDown()
				object := fault.begin(w)
				w.within(time.Hour, w.hasCause(object, fault.reason))
				size, events := w.peakBytes(object), w.eventObjects()

				w.within(48*time.Hour, w.hasCause(object, fault.reason))

				w.expectAtMost("bytes in the object", w.peakBytes(object), size+slack)
				w.expectAtMost("Events", w.eventObjects(), events)
				w.injector.RemoveRules()
				w.restoreCredentials()
				w.must(w.project.SetQuota(w.ctx, tenant.FloatingIPs, tenant.Unlimited))
				w.await(time.Hour, w.hasCause(object, ""))
				w.expectAtMost("floating IPs", len(w.knobs.Snapshot().FloatingIPs), 1)
			})
		})
	}
}
