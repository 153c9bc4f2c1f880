package soak

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gophercloud/utils/v2/openstack/clientconfig"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
	"github.com/capo-candor/candor/test/world"
)

// deed is something that happens in a history. It must do no harm if what it concerns does not exist.
type deed struct {
	what string
	do   func(*world.World)
}

func deedf(do func(*world.World), format string, args ...any) deed {
	return deed{fmt.Sprintf(format, args...), do}
}

// below draws evenly. rapid's integers favour small values, which would leave most faults rare.
func below(t *rapid.T, limit int) (n int) {
	for range 12 {
		if n *= 2; rapid.Bool().Draw(t, "") {
			n++
		}
	}
	return n % limit
}

func pick[T any](t *rapid.T, from ...T) T { return from[below(t, len(from))] }

// option is a value with words for it.
type option[T any] struct {
	name  string
	value T
}

var machineNames = []string{"a", "b", "c"}

// faultKinds are what histories are made of, beside creations, deletions and handoverKinds. The seeds of known histories depend on this list.
var faultKinds = []func(*rapid.T) deed{
	drawCloudFault, drawCreateFault, drawOutage, drawRestart, drawKubeFault, drawKubeOutage, drawCacheLag,
	drawStatusLoss, drawPause, drawCredentials, drawQuota, drawCloudTrouble, drawServerAction, drawPortDeletion,
}

func drawCreation(t *rapid.T) deed { return drawMachine(t, pick(t, machineNames...)) }

func drawMachine(t *rapid.T, name string) deed {
	s := world.Shape{ControlPlane: rapid.Bool().Draw(t, ""), Rich: pick(t, false, true, false), Pooled: pick(t, false, false, true)}
	// A draw of its own would change the history that each known seed stands for.
	s.NoVolumes = s.Rich && s.Pooled && !s.ControlPlane
	// A port takes one floating IP from a network.
	s.Pooled = s.Pooled && !s.ControlPlane
	return deedf(func(w *world.World) { w.CreateMachine(name, s) }, "create %s, a %s", name, s)
}

func drawDeletion(t *rapid.T) deed {
	name := pick(t, machineNames...)
	return deedf(func(w *world.World) { w.DeleteMachine(name) }, "delete %s", name)
}

func drawCloudFault(t *rapid.T) deed {
	service := pick(t, "", "", faults.Compute, faults.Compute, faults.Network, faults.Network, faults.Volume, faults.LoadBalancer, faults.Identity)
	return drawRule(t, faults.Rule{Service: service, Method: pick(t, "", "", http.MethodDelete, http.MethodGet)}, 5)
}

// drawCreateFault aims at the requests that can leave duplicates.
func drawCreateFault(t *rapid.T) deed {
	return drawRule(t, faults.Rule{Method: http.MethodPost, Path: pick(t, "/servers$", "/servers$", "/ports$", "/volumes$", "/members$", "/(servers|ports|trunks|volumes)$")}, 0)
}

func drawRule(t *rapid.T, rule faults.Rule, maxSkip int) deed {
	way := pick(t, cloudWays...)
	rule.Skip, rule.Times = below(t, maxSkip+1), pick(t, 1, 2, 3)
	return deedf(func(w *world.World) {
		armed := rule
		armed.Do = way.Action(w, rule)
		w.Injector.Add(armed)
	}, "cloud requests like %q %q %q, %d of them after %d: %s", rule.Service, rule.Method, rule.Path, rule.Times, rule.Skip, way.Name)
}

func drawSpell(t *rapid.T) time.Duration {
	return pick(t, 5*time.Second, 40*time.Second, 150*time.Second)
}

func drawOutage(t *rapid.T) deed {
	service, spell := pick(t, faults.Compute, "", faults.Network, faults.Identity, faults.Volume, faults.LoadBalancer), drawSpell(t)
	how := pick(t, []option[faults.Action]{
		{"503", faults.GatewayError(http.StatusServiceUnavailable)}, {"hang", faults.Hang()}, {"reset", faults.Break()},
		{"404", faults.GatewayError(http.StatusNotFound)}, {"maintenance page", faults.Answer(http.StatusOK, "<html>Back soon</html>")},
	}...)
	return deedf(func(w *world.World) {
		w.After(spell, w.Injector.Add(faults.Rule{Service: service, Do: how.value}).Remove)
	}, "outage of %q for %s: %s", service, spell, how.name)
}

func drawRestart(t *rapid.T) deed {
	spell := pick(t, time.Second, 15*time.Second, 150*time.Second)
	return deedf(func(w *world.World) { w.Restart(spell) }, "kill the manager for %s", spell)
}

func drawKubeFault(t *rapid.T) deed {
	way, kind := pick(t, kubeWays...), pick(t, "OpenStackServer", "OpenStackMachine", "")
	skip, times := below(t, 7), pick(t, 1, 2, 3)
	return deedf(func(w *world.World) {
		matches := func(r memkube.Request) bool {
			return (kind == "" || kind == r.Kind) && (r.Verb != "get" || !way.ForWrites)
		}
		w.AddKubeRule(&world.KubeRule{Matches: matches, Skip: skip, Times: times, Do: way.In(w)})
	}, "Kubernetes requests for %q, %d of them after %d: %s", kind, times, skip, way.Name)
}

func drawKubeOutage(t *rapid.T) deed {
	spell := drawSpell(t)
	return deedf(func(w *world.World) {
		w.AddKubeRule(&world.KubeRule{
			Matches: func(memkube.Request) bool { return true }, Until: time.Now().Add(spell),
			Do: func(context.Context, memkube.Request, func() error) error { return errKubeDown },
		})
	}, "the Kubernetes API is out of reach for %s", spell)
}

var laggingKinds = []string{"OpenStackServer", "OpenStackMachine", "Secret", "Cluster", "OpenStackCluster", "Machine", "IPAddressClaim", "IPAddress"}

const longestLag = 8 * time.Second

func drawCacheLag(t *rapid.T) deed {
	kind, lag := pick(t, laggingKinds...), pick(t, 50*time.Millisecond, time.Second, longestLag)
	return deedf(func(w *world.World) { w.Kube.SetLag(kind, lag) }, "the cache of %s lags by %s", kind, lag)
}

func drawStatusLoss(t *rapid.T) deed {
	name, whose := pick(t, machineNames...), pick(t, "machine and server", "server", "machine")
	return deedf(func(w *world.World) {
		if whose != "machine" {
			w.DropServerStatus(name)
		}
		if whose != "server" {
			w.DropMachineStatus(name)
		}
	}, "%s loses the status of its %s", name, whose)
}

func drawPause(t *rapid.T) deed {
	paused := rapid.Bool().Draw(t, "")
	return deedf(func(w *world.World) { w.SetPaused(paused) }, "the Cluster has paused=%t", paused)
}

func drawCredentials(t *rapid.T) deed {
	rewrite := func(edit func(*world.World, *clientconfig.AuthInfo)) func(*world.World) {
		return func(w *world.World) {
			w.SetSecret(fixture.CredentialsName, w.CloudsYAML(func(auth *clientconfig.AuthInfo) { edit(w, auth) }))
		}
	}
	removeSecret := func(w *world.World) {
		w.Must(client.IgnoreNotFound(w.Kube.Delete(&corev1.Secret{ObjectMeta: world.Named(fixture.CredentialsName)})))
	}
	return pick(t,
		deed{"the Secret gets a wrong password", rewrite(func(_ *world.World, auth *clientconfig.AuthInfo) { auth.Password = world.WrongPassword })},
		deed{"the Secret is as at first", (*world.World).RestoreCredentials},
		deed{"the Secret is for another project", (*world.World).UseStrangersCredentials},
		deed{"the Secret gets other credentials for the project", rewrite(func(w *world.World, auth *clientconfig.AuthInfo) {
			auth.Username, auth.UserDomainID, auth.UserID = "", "", w.Project.UserID
		})},
		deed{"the Secret is deleted", removeSecret},
		deed{"the cluster moves to a new Secret and the old one is deleted", func(w *world.World) {
			w.SetSecret("rotated", w.CloudsYAML(func(*clientconfig.AuthInfo) {}))
			w.UseSecret("rotated")
			removeSecret(w)
		}},
		deed{"tokens are revoked", func(w *world.World) { w.Knobs.RevokeTokens() }},
	)
}

var quotas = []option[tenant.Quota]{{"instances", tenant.Instances}, {"ports", tenant.Ports}, {"volumes", tenant.Volumes}, {"members", tenant.Members}}

func drawQuota(t *rapid.T) deed {
	quota, limit := pick(t, quotas...), pick(t, 0, 1, tenant.Unlimited, 3)
	return deedf(func(w *world.World) {
		_ = w.Project.SetQuota(w.Ctx, quota.value, limit) // Nova and Cinder refuse a limit below what is in use.
	}, "the quota of %s is %d", quota.name, limit)
}

func drawCloudTrouble(t *rapid.T) deed {
	trouble := pick(t, []option[func(*simulator.Settings)]{
		{"builds hang", func(s *simulator.Settings) { s.StuckBuilds = true }},
		{"builds fail", func(s *simulator.Settings) { s.BuildFault = world.BuildFault }},
		{"volumes fail", func(s *simulator.Settings) { s.VolumeFault = "The back end is full." }},
		{"deletions hang", func(s *simulator.Settings) { s.StuckDeletes = true }},
		{"volumes hang", func(s *simulator.Settings) { s.StuckVolumes = true }},
		{"members hang", func(s *simulator.Settings) { s.StuckMembers = true }},
		{"members fail", func(s *simulator.Settings) { s.FailMembers = true }},
	}...)
	spell := drawSpell(t)
	return deedf(func(w *world.World) {
		w.Knobs.Configure(trouble.value)
		w.After(spell, func() { w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud }) })
	}, "%s for %s", trouble.name, spell)
}

func drawServerAction(t *rapid.T) deed {
	name, action := pick(t, machineNames...), pick(t, "delete", "stop", "lock", "start", "migrate")
	return deedf(func(w *world.World) {
		m, vms := w.Machine(name), world.Where(w.Knobs.Snapshot().Servers, func(s simulator.Server) bool { return s.Name == name })
		if m != nil && len(vms) > 0 {
			w.ActOnServer(m, vms[0], action)
		}
	}, "someone does a %s of %s's server", action, name)
}

func drawPortDeletion(t *rapid.T) deed {
	name := pick(t, machineNames...)
	return deedf(func(w *world.World) { w.DeletePort(name) }, "someone deletes a port of %s", name)
}

// mend lifts every fault that can be lifted. What was deleted or stopped stays so.
func mend(w *world.World) {
	w.Notef("all faults are lifted")
	w.Injector.RemoveRules()
	w.Locked(func() { w.KubeRules = nil })
	w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud })
	for _, quota := range slices.Concat(quotas, groupQuotas) {
		w.Must(w.Project.SetQuota(w.Ctx, quota.value, tenant.Unlimited))
	}
	for _, vm := range world.Where(w.Knobs.Snapshot().Servers, func(s simulator.Server) bool { return s.Locked }) {
		w.Must(w.Project.UnlockServer(w.Ctx, vm.ID))
	}
	for _, kind := range laggingKinds {
		w.Kube.SetLag(kind, 0)
	}
	w.RestoreCredentials()
	w.SetPaused(false)
	// What is under way, in the caches or in the cloud, must have happened before anything is judged.
	w.After(longestLag+w.Cloud.DeleteTime+w.Cloud.ActionTime, func() {})
}
