package memkube

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// drainTime is how long the controllers of a dead manager run on, cut off from everything. controller-runtime's
// priority queue can deadlock if it is shut down while it hands out an item, so they are stopped once they are idle.
const drainTime = time.Minute + time.Nanosecond

var kinds = sync.OnceValues(func() (*runtime.Scheme, meta.RESTMapper) {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, ipamv1.AddToScheme, infrav1.AddToScheme, infrav1alpha1.AddToScheme)
	utilruntime.Must(builder.AddToScheme(scheme))
	return scheme, testrestmapper.TestOnlyStaticRESTMapper(scheme)
})

// processManager is what controllers see of one process. The methods that it does not define are not supported.
type processManager struct {
	manager.Manager
	live      apiClient
	cache     *informerCache
	log       logr.Logger
	runnables []manager.Runnable
}

// NewManager returns the manager of a process that is killed when alive ends: from then on it hears, writes and
// announces nothing. It logs to alive's logger. Start ignores its own context, and returns a while after the end.
func (a *API) NewManager(alive context.Context, intercept Interceptor) manager.Manager {
	return &processManager{live: apiClient{api: a, alive: alive, intercept: intercept}, cache: a.newCache(alive), log: logr.FromContextOrDiscard(alive)}
}

// HoldCache keeps later writes from the cache of a manager of NewManager's until the given time.
func HoldCache(mgr manager.Manager, until time.Time) {
	c := mgr.GetCache().(*informerCache)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heldUntil = until
}

// Resync does for a manager of NewManager's what the end of a sync period does.
func Resync(mgr manager.Manager) { mgr.GetCache().(*informerCache).resync() }

func (m *processManager) Add(runnable manager.Runnable) error {
	m.runnables = append(m.runnables, runnable)
	return nil
}

func (m *processManager) Start(context.Context) error {
	ctx, stop := context.WithCancel(context.WithoutCancel(m.live.alive))
	errs := make([]error, len(m.runnables))
	var running sync.WaitGroup
	for i, runnable := range m.runnables {
		running.Go(func() { errs[i] = runnable.Start(ctx) })
	}
	<-m.live.alive.Done()
	time.Sleep(drainTime)
	stop()
	running.Wait()
	return errors.Join(errs...)
}

func (m *processManager) GetClient() client.Client {
	cached := m.live
	cached.cache = m.cache
	return &cached
}

func (m *processManager) GetAPIReader() client.Reader          { return &m.live }
func (m *processManager) GetCache() cache.Cache                { return m.cache }
func (m *processManager) GetFieldIndexer() client.FieldIndexer { return m.cache }
func (m *processManager) GetLogger() logr.Logger               { return m.log }

func (m *processManager) GetScheme() *runtime.Scheme {
	scheme, _ := kinds()
	return scheme
}

func (m *processManager) GetRESTMapper() meta.RESTMapper {
	_, mapper := kinds()
	return mapper
}

func (m *processManager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: ptr.To(true), Logger: m.log}
}

func (m *processManager) GetEventRecorderFor(string) record.EventRecorder {
	return eventRecorder{api: m.live.api, alive: m.live.alive}
}

// eventRecorder shows each Event to the API's observer, and does not store it.
type eventRecorder struct {
	record.EventRecorder
	api   *API
	alive context.Context
}

func (r eventRecorder) Event(about runtime.Object, eventType, reason, message string) {
	if r.alive.Err() != nil {
		return
	}
	object := about.(client.Object)
	r.api.mu.Lock()
	defer r.api.mu.Unlock()
	r.api.observe(&corev1.Event{
		InvolvedObject: corev1.ObjectReference{Kind: kindOf(object), Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()},
		Type:           eventType, Reason: reason, Message: message,
	}, false)
}

func (r eventRecorder) Eventf(about runtime.Object, eventType, reason, format string, args ...any) {
	r.Event(about, eventType, reason, fmt.Sprintf(format, args...))
}
