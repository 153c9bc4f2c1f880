package soak

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/soak/memkube"
)

// warnings returns the Warnings of a reason that hold a text.
func (w *world) warnings(reason, text string) (messages []string) {
	for _, v := range w.recorder.History().Events {
		if event := v.Object; event.Type == corev1.EventTypeWarning && event.Reason == reason && strings.Contains(event.Message, text) {
			messages = append(messages, event.Message)
		}
	}
	return messages
}

func never(*infrav1.OpenStackMachine) bool { return false }

func TestVolumeThatComesBackIsLeftAfterTheGrace(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
		w.createMachine("a", shape{rich: true})
		w.converge(time.Minute)
		w.knobs.Configure(func(s *simulator.Settings) { s.BusyVolumes = true })

		w.deleteMachine("a")

		w.within(time.Minute, w.expect("a", hasReason(api.VolumeDeleteFailedReason)))
		w.within(controllers.DefaultOptions().CleanupGrace-time.Minute+10*time.Second, w.expect("a", never))
		for _, volume := range w.knobs.Snapshot().Volumes {
			if len(w.warnings(api.LeftBehindEvent, volume.ID)) != 1 {
				w.problemf("no single Warning names volume %s", volume.Name)
			}
			if tries := len(w.injector.Requests().Where(faults.Volume, http.MethodDelete, volume.ID)); tries < 2 || tries > 10 {
				w.problemf("Cinder was asked %d times to delete volume %s", tries, volume.Name)
			}
		}
	})
}

// Nova checks the ports at once, and takes its time over the rest. A gateway may give up before it has answered.
func TestServerIsListedOnlyWhenItsCreateIsAnswered(t *testing.T) {
	t.Parallel()
	for _, slowness := range []time.Duration{56 * time.Second, 65 * time.Second, 100 * time.Second} {
		t.Run(slowness.String(), func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				slow := func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
					hidden := w.injector.Add(faults.Rule{Path: "/servers/detail$", Do: faults.Answer(http.StatusOK, `{"servers": []}`)})
					w.knobs.Configure(func(s *simulator.Settings) { s.ScheduleTime, s.BuildTime = slowness, slowness+5*time.Second })
					w.after(slowness, hidden.Remove)
					defer w.knobs.Configure(func(s *simulator.Settings) { *s = w.cloud })
					return faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout))(ctx, forward)
				}
				w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: slow})
				w.injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Skip: 1, Times: 1, Do: faults.GatewayError(http.StatusGatewayTimeout)})
				w.createMachine("a", shape{})
				w.converge(sweepLimit)
				w.tearDown(sweepLimit)
			})
		})
	}
}

// Two creates of an earlier release have both landed. The recorded one has failed, and the other holds the port.
func TestHealthyDuplicateSurvivesARestartAtAnyWrite(t *testing.T) {
	t.Parallel()
	for skip := range 4 {
		t.Run(fmt.Sprint(skip), func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				w.knobs.Configure(func(s *simulator.Settings) { s.BuildFault = buildFault })
				w.createMachine("a", shape{})
				w.converge(time.Minute)
				w.knobs.Configure(func(s *simulator.Settings) { *s = w.cloud })
				w.restart(time.Minute)
				healthy := w.createDuplicate(w.knobs.Snapshot().Servers[0])
				object := &infrav1alpha1.OpenStackServer{ObjectMeta: named("a")}
				w.must(w.kube.Edit(object, func() {
					metav1.SetMetaDataAnnotation(&object.ObjectMeta, api.SweepUntilAnnotation, time.Now().Add(2*time.Minute).UTC().Format(time.RFC3339))
				}))
				isWrite := func(r memkube.Request) bool { return r.Kind == "OpenStackServer" && r.Verb != "get" }
				w.addKubeRule(&kubeRule{matches: isWrite, skip: skip, times: 1, do: func(context.Context, memkube.Request, func() error) error {
					w.restart(10 * time.Second)
					return context.Canceled
				}})

				w.converge(sweepLimit)

				w.await(sweepLimit, w.expect("a", func(m *infrav1.OpenStackMachine) bool { return isReady(m) && *m.Status.InstanceID == healthy }))
				w.tearDown(sweepLimit)
			})
		})
	}
}

// createDuplicate stamps it as format 1 did.
func (w *world) createDuplicate(of simulator.Server) string {
	id, err := w.createVM(servers.CreateOpts{Name: of.Name, Metadata: map[string]string{api.OwnerStampKey: of.Metadata[api.OwnerStampKey]}}, of.PortIDs[0])
	w.must(err)
	return id
}

func TestMembersInErrorThatServeAreLeftAlone(t *testing.T) {
	t.Parallel()
	mustPlay(t, setup{loadBalancer, briskCloud}, func(w *world) {
		w.createFleet("plane", 3, shape{controlPlane: true})
		w.converge(time.Minute)
		members := w.knobs.Snapshot().Members
		for _, member := range members {
			w.must(w.knobs.SetMemberOnline(member.ID))
			w.must(w.knobs.SetMemberStatus(member.ID, "ERROR"))
		}

		w.restart(downtime)

		w.within(10*time.Minute, w.expect("plane", isReady))
		for _, member := range members {
			if !slices.ContainsFunc(w.knobs.Snapshot().Members, func(now simulator.Member) bool { return now.ID == member.ID }) {
				w.problemf("member %s was deleted", member.Name)
			}
			if len(w.warnings(api.LoadBalancerMemberErrorReason, member.ID)) != 1 {
				w.problemf("no single Warning names member %s", member.Name)
			}
		}
	})
}

// The lease would stop these writes. Without it, the former leader's stale caches must still lower no verdict.
func TestStaleCachesLowerNoVerdict(t *testing.T) {
	t.Parallel()
	for _, frozenAfter := range []time.Duration{2, 5, 8, 100, 200, 250, 300, 3000} {
		t.Run(fmt.Sprint(frozenAfter*time.Millisecond), func(t *testing.T) {
			mustPlay(t, setup{noIngress, briskCloud}, func(w *world) {
				w.createFleet("node", 10, shape{})
				time.Sleep(frozenAfter * time.Millisecond)
				w.freezeLeader(100*time.Second, false)
				w.within(99*time.Second, w.expect("node", isReady))
				settled := time.Now()

				w.within(time.Minute, w.expect("node", isReady))

				if deletions := w.injector.Requests().Since(settled).Where(faults.Compute, http.MethodDelete, ""); len(deletions) > 0 {
					w.problemf("servers were deleted:\n%s", deletions)
				}
			})
		})
	}
}
