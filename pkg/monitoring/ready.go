package monitoring

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/labels"
)

const (
	controlPlaneRole = "control-plane"
	workerRole       = "worker"
)

// readyTimer times each OpenStackMachine from its creation until it is first
// ready. The informer calls it from one goroutine.
type readyTimer struct {
	seconds     *prometheus.HistogramVec
	watchFilter string
	clock       clock.PassiveClock
	// unborn holds the machines first seen without a server, which leaves out those that a move brought.
	unborn sets.Set[types.UID]
}

func newReadyTimer(watchFilter string, clock clock.PassiveClock) *readyTimer {
	seconds := prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "candor_machine_ready_duration_seconds",
		Help:    "Time from the creation of an OpenStackMachine until it is first ready.",
		Buckets: []float64{5, 10, 20, 30, 45, 60, 90, 120, 180, 300, 600, 900, 1800, 3600},
	}, []string{"role"})
	// A series that starts at zero lets rate() see the first machine.
	seconds.WithLabelValues(controlPlaneRole)
	seconds.WithLabelValues(workerRole)
	return &readyTimer{seconds: seconds, watchFilter: watchFilter, clock: clock, unborn: sets.New[types.UID]()}
}

func (t *readyTimer) OnAdd(object any, _ bool) {
	if machine, ok := object.(*infrav1.OpenStackMachine); ok && machine.Spec.ProviderID == nil {
		t.unborn.Insert(machine.UID)
	}
}

func (t *readyTimer) OnUpdate(_, object any) {
	machine, ok := object.(*infrav1.OpenStackMachine)
	if !ok || !machine.Status.Ready || !t.unborn.Has(machine.UID) {
		return
	}
	t.unborn.Delete(machine.UID)
	if t.watchFilter != "" && !labels.HasWatchLabel(machine, t.watchFilter) {
		return
	}
	role := workerRole
	if _, ok := machine.Labels[clusterv1.MachineControlPlaneLabel]; ok {
		role = controlPlaneRole
	}
	t.seconds.WithLabelValues(role).Observe(max(t.clock.Since(machine.CreationTimestamp.Time), 0).Seconds())
}

func (t *readyTimer) OnDelete(object any) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	if machine, ok := object.(*infrav1.OpenStackMachine); ok {
		t.unborn.Delete(machine.UID)
	}
}
