package server_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memkube"
	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/world"
)

func TestVolumeThatComesBackIsLeftAfterTheGrace(t *testing.T) {
	t.Parallel()
	world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
		w.CreateMachine("a", world.Shape{Rich: true})
		w.Converge(time.Minute)
		w.Knobs.Configure(func(s *simulator.Settings) { s.BusyVolumes = true })

		w.DeleteMachine("a")

		w.Within(time.Minute, w.Expect("a", world.HasReason(api.VolumeDeleteFailedReason)))
		w.Within(controllers.DefaultOptions().CleanupGrace-time.Minute+10*time.Second, w.Expect("a", world.Never))
		for _, volume := range w.Knobs.Snapshot().Volumes {
			if len(w.Warnings(api.LeftBehindEvent, volume.ID)) != 1 {
				w.Problemf("no single Warning names volume %s", volume.Name)
			}
			if tries := len(w.Injector.Requests().Where(faults.Volume, http.MethodDelete, volume.ID)); tries < 2 || tries > 10 {
				w.Problemf("Cinder was asked %d times to delete volume %s", tries, volume.Name)
			}
		}
	})
}

// Nova checks the ports at once, and takes its time over the rest. A gateway may give up before it has answered.
func TestServerIsListedOnlyWhenItsCreateIsAnswered(t *testing.T) {
	t.Parallel()
	for _, slowness := range []time.Duration{56 * time.Second, 65 * time.Second, 100 * time.Second} {
		t.Run(slowness.String(), func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				slow := func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
					hidden := w.Injector.Add(faults.Rule{Path: "/servers/detail$", Do: faults.Answer(http.StatusOK, `{"servers": []}`)})
					w.Knobs.Configure(func(s *simulator.Settings) { s.ScheduleTime, s.BuildTime = slowness, slowness+5*time.Second })
					w.After(slowness, hidden.Remove)
					defer w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud })
					return faults.LoseAnswer(faults.GatewayError(http.StatusGatewayTimeout))(ctx, forward)
				}
				w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Times: 1, Do: slow})
				w.Injector.Add(faults.Rule{Method: http.MethodPost, Path: "/servers$", Skip: 1, Times: 1, Do: faults.GatewayError(http.StatusGatewayTimeout)})
				w.CreateMachine("a", world.Shape{})
				w.Converge(world.SweepLimit)
				w.TearDown(world.SweepLimit)
			})
		})
	}
}

// Two creates of an earlier release have both landed. The recorded one has failed, and the other holds the port.
func TestHealthyDuplicateSurvivesARestartAtAnyWrite(t *testing.T) {
	t.Parallel()
	for skip := range 4 {
		t.Run(fmt.Sprint(skip), func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				w.Knobs.Configure(func(s *simulator.Settings) { s.BuildFault = world.BuildFault })
				w.CreateMachine("a", world.Shape{})
				w.Converge(time.Minute)
				w.Knobs.Configure(func(s *simulator.Settings) { *s = w.Cloud })
				w.Restart(time.Minute)
				healthy := createDuplicate(w, w.Knobs.Snapshot().Servers[0])
				object := &infrav1alpha1.OpenStackServer{ObjectMeta: world.Named("a")}
				w.Must(w.Kube.Edit(object, func() {
					metav1.SetMetaDataAnnotation(&object.ObjectMeta, api.SweepUntilAnnotation, time.Now().Add(2*time.Minute).UTC().Format(time.RFC3339))
				}))
				isWrite := func(r memkube.Request) bool { return r.Kind == "OpenStackServer" && r.Verb != "get" }
				w.AddKubeRule(&world.KubeRule{Matches: isWrite, Skip: skip, Times: 1, Do: func(context.Context, memkube.Request, func() error) error {
					w.Restart(10 * time.Second)
					return context.Canceled
				}})

				w.Converge(world.SweepLimit)

				w.Await(world.SweepLimit, w.Expect("a", func(m *infrav1.OpenStackMachine) bool { return world.IsReady(m) && *m.Status.InstanceID == healthy }))
				w.TearDown(world.SweepLimit)
			})
		})
	}
}

// createDuplicate stamps it as format 1 did.
func createDuplicate(w *world.World, of simulator.Server) string {
	id, err := w.CreateVM(servers.CreateOpts{Name: of.Name, Metadata: map[string]string{api.OwnerStampKey: of.Metadata[api.OwnerStampKey]}}, of.PortIDs[0])
	w.Must(err)
	return id
}

func TestMigratedServerIsReadyOnlyIfItRuns(t *testing.T) {
	t.Parallel()
	for action, holds := range map[string]func(*infrav1.OpenStackMachine) bool{"start": world.IsReady, "stop": world.SaysThat(api.InstanceStoppedReason, "VERIFY_RESIZE")} {
		t.Run(action, func(t *testing.T) {
			world.MustPlay(t, world.Setup{Ingress: world.NoIngress, Cloud: world.BriskCloud}, func(w *world.World) {
				w.CreateMachine("a", world.Shape{})
				w.Converge(time.Minute)
				m, vm := w.Machine("a"), w.Knobs.Snapshot().Servers[0]
				w.Locked(func() { m.Harmed = true })
				w.ActOnServer(m, vm, action)
				time.Sleep(time.Minute)

				w.Must(servers.Migrate(w.Ctx, w.Project.Admin.Compute, vm.ID).Err)

				w.Within(time.Minute, w.Expect("a", holds))
			})
		})
	}
}
