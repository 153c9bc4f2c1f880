package cluster_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/routers"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

var withoutBastion = world.ManagedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.Bastion = nil })

// createClusters makes managed ones whose names are the prefix and a number, each with a credential of its own.
func createClusters(w *world.World, prefix string, count int, accessRules ...applicationcredentials.AccessRule) {
	for _, quota := range []tenant.Quota{tenant.Networks, tenant.Subnets, tenant.Routers, tenant.SecurityGroups, tenant.SecurityGroupRules} {
		w.Must(w.Project.SetQuota(w.Ctx, quota, tenant.Unlimited))
	}
	for i := range count {
		name := fmt.Sprint(prefix, i)
		w.AddCredential(name, accessRules...)
		owner, infra := fixture.NewCluster(fixture.Meta(world.Namespace, name, name)), fixture.NewOpenStackCluster(fixture.Meta(world.Namespace, name, name))
		w.Must(w.Kube.Create(owner))
		infra.OwnerReferences, infra.Spec.IdentityRef = fixture.OwnedBy(clusterv1.ClusterKind, owner), fixture.Identity(name)
		withoutBastion.Edit(w, &infra.Spec)
		w.Must(w.Kube.Create(infra))
	}
}

// allSay complains of a cluster with the prefix whose ResourcesReady has another reason. That of a ready one is "".
func allSay(w *world.World, prefix, reason string) func() []string {
	return func() (complaints []string) {
		clusters := &infrav1.OpenStackClusterList{}
		w.Kube.List(clusters)
		for _, c := range clusters.Items {
			shown := conditions.Get(&c, api.ResourcesReadyCondition)
			if strings.HasPrefix(c.Name, prefix) && (shown == nil || shown.Reason != reason) {
				return []string{fmt.Sprintf("%s says %+v", c.Name, shown)}
			}
		}
		return nil
	}
}

func TestAClusterCostsFewRequestsAndWrites(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		const clusters = 100
		createClusters(w, "c", clusters)
		// Ten at a time, and each waits four times for Octavia. Stock takes more than a minute.
		w.Within(58*time.Second, allSay(w, "c", ""))
		w.ExpectAtMost("requests", len(w.Injector.Requests()), 35*clusters)
		w.ExpectAtMost("requests for rules", len(w.Injector.Requests().Where(faults.Network, "", "rules")), 2*clusters)
		w.ExpectAtMost("writes", kubeWrites(w), 11*clusters)

		w.Restart(0)
		requests := w.RequestsDuring(time.Minute)
		w.ExpectAtMost("requests in a restart", len(requests), 13*clusters)
		w.ExpectAtMost("seconds for a restart", int(requests[len(requests)-1].Done.Sub(requests[0].Time).Seconds()), 5)
	})
}

func TestAnAnswerIsNotSharedWithACredentialThatMayNotAsk(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		var allButNova []applicationcredentials.AccessRule
		for _, service := range []string{"network", "load-balancer"} {
			for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut} {
				allButNova = append(allButNova, applicationcredentials.AccessRule{Service: service, Method: method, Path: "/**"})
			}
		}
		createClusters(w, "free", 1)
		time.Sleep(time.Second)
		createClusters(w, "bound", 1, allButNova...)
		w.Within(8*time.Second, allSay(w, "free", ""))
		w.Within(0, allSay(w, "bound", api.AccessRuleMissingReason))
	})
}

func TestRulesGoOneByOneWhereABatchFails(t *testing.T) {
	for name, answer := range map[string]faults.Action{
		"refused": faults.Answer(http.StatusBadRequest, `{"NeutronError": {"type": "HTTPBadRequest", "message": "Bulk operation not supported"}}`),
		"broken":  faults.GatewayError(http.StatusInternalServerError),
		"lost":    faults.LoseAnswer(faults.Break()),
	} {
		t.Run(name, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				batches := w.Injector.Add(faults.Rule{Service: faults.Network, Body: "security_group_rules", Do: answer})
				world.ManagedCluster.With(openPorts(sshPort, sshPort)).Ready(w)
				if batches.Hits() == 0 || !workerPortIsOpen(w, sshPort) {
					w.Problemf("%d batches, and the port is open: %t", batches.Hits(), workerPortIsOpen(w, sshPort))
				}
			})
		})
	}
}

func TestClustersThatWaitForOneQuotaCostWhatOneDoes(t *testing.T) {
	for _, clusters := range []int{1, 10} {
		t.Run(fmt.Sprint(clusters), func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, 0))
				createClusters(w, "c", clusters)
				w.Within(time.Minute, allSay(w, "c", api.QuotaExceededReason))

				// In 30 projects that is 4 requests a second.
				w.ExpectAtMost("requests in two hours", len(w.RequestsDuring(2*time.Hour)), 960)

				w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, tenant.Unlimited))
				w.Within(30*time.Second, allSay(w, "c", ""))
				w.ExpectAtMost("floating IPs", len(w.Knobs.Snapshot().FloatingIPs), clusters)
			})
		})
	}
}

func TestAStalledClusterRepeatsOnlyWhatFailed(t *testing.T) {
	for path, quota := range map[string]tenant.Quota{"networks": tenant.Networks, "subnets": tenant.Subnets, "routers": tenant.Routers} {
		t.Run(path, func(t *testing.T) {
			world.PlayCluster(t, func(w *world.World) {
				w.Must(w.Project.SetQuota(w.Ctx, quota, 1))
				tagged := world.ManagedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.Tags = []string{"blue"} })
				tagged.Create(w)
				w.Within(2*time.Second, clusterSays(w, api.QuotaExceededReason, ""))

				requests := w.RequestsDuring(time.Minute)
				if tries := len(requests.Where(faults.Network, http.MethodPost, path)); tries < 3 || tries < len(requests) {
					w.Problemf("it asked:\n%s", requests)
				}

				w.Must(w.Project.SetQuota(w.Ctx, quota, tenant.Unlimited))
				w.Await(time.Minute, func() []string { return tagged.Flaws(w) })
				if status := w.Infra().Status; len(status.Network.Tags)+len(status.Network.Subnets[0].Tags)+len(status.Router.Tags) != 3 {
					w.Problemf("tags are missing: %+v %+v", status.Network, status.Router)
				}
			})
		})
	}
}

func TestAProbeReplacesALostRouterOnce(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		blueprint := world.ManagedCluster.With(func(s *infrav1.OpenStackClusterSpec) { s.Bastion, s.DisableAPIServerFloatingIP = nil, ptr.To(true) })
		blueprint.Create(w)
		w.Within(10*time.Second, w.ClusterIsWell)
		status := w.Infra().Status
		w.Must(routers.RemoveInterface(w.Ctx, w.Project.Network, status.Router.ID, routers.RemoveInterfaceOpts{SubnetID: status.Network.Subnets[0].ID}).Err)
		w.Must(routers.Delete(w.Ctx, w.Project.Network, status.Router.ID).Err)
		w.Must(w.Project.SetQuota(w.Ctx, tenant.Routers, 1))
		touchCluster(w)
		w.Within(5*time.Second, clusterSays(w, api.QuotaExceededReason, "router"))

		w.Must(w.Project.SetQuota(w.Ctx, tenant.Routers, tenant.Unlimited))
		w.Within(30*time.Second, w.ClusterIsWell)
		w.ExpectAtMost("routers, with the test's own", len(w.Knobs.Snapshot().Routers), 2)
	})
}

func TestAnEditNeedsNoTurn(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		w.Must(w.Project.SetQuota(w.Ctx, tenant.FloatingIPs, 0))
		createClusters(w, "c", 10)
		withoutBastion.Create(w)
		w.Within(time.Minute, allSay(w, "", api.QuotaExceededReason))

		w.EditCluster(openPorts(sshPort, sshPort))
		time.Sleep(2 * time.Second)
		if !workerPortIsOpen(w, sshPort) {
			w.Problemf("the edit waits")
		}
	})
}

func TestABlockedDeletionWatchesOnlyThePorts(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		world.ManagedCluster.Ready(w)
		port := portOnClusterNetwork(w, "stranger", "")
		world.ManagedCluster.Delete(w)
		w.Await(time.Minute, clusterSays(w, api.DeletionBlockedReason, "stranger"))

		if requests := w.RequestsDuring(time.Minute); len(requests) == 0 || len(requests.Where(faults.Network, "", "/ports$")) < len(requests) {
			w.Problemf("it asked:\n%s", requests)
		}

		w.Must(w.Project.DeletePort(w.Ctx, port))
		world.ManagedCluster.End(w)
	})
}

func TestANewClusterGoesAheadOfRetries(t *testing.T) {
	world.PlayCluster(t, func(w *world.World) {
		// Policy may differ from user to user, so these take no turns. Their slow tries fill the lane.
		forbidden := faults.Answer(http.StatusForbidden, `{"NeutronError": {"type": "PolicyNotAuthorized", "message": "rule:create_network is disallowed by policy"}}`)
		w.Injector.Add(faults.Rule{Service: faults.Network, Method: http.MethodPost, Body: "soak-old", Do: func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
			time.Sleep(10 * time.Second)
			return forbidden(ctx, forward)
		}})
		createClusters(w, "old", 60)
		w.Within(2*time.Minute, allSay(w, "old", api.PolicyForbidsReason))

		createClusters(w, "new", 1)
		w.Within(17*time.Second, allSay(w, "new", ""))
	})
}
