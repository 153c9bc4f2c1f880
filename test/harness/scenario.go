package harness

import (
	"context"
	"crypto/rand"
	"regexp"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/tenant"
)

// T is the part of testing.TB that a scenario uses, so that a program can run one too.
type T interface {
	Context() context.Context
	Name() string
	Helper()
	Cleanup(func())
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Scenario is one test's share of a bed and a cloud. Its methods end the test when they fail.
type Scenario struct {
	T T
	// Ctx lasts until the scenario has been cleaned up.
	Ctx context.Context
	Env *Env
	// Client is an administrator's, and has no cache.
	Client    client.WithWatch
	Namespace string
	// Project reaches the cloud directly. The managers reach it through Proxy, which records and injects faults.
	Project *tenant.Project
	Proxy   *faults.Proxy
	// Patience is how long an expectation waits.
	Patience time.Duration

	setup     setup
	recorder  *invariants.Recorder
	stopWatch context.CancelFunc
	waived    []invariants.Invariant
	// sharesProject is set on both scenarios of an InProjectOf pair.
	sharesProject bool
	// endpoint is the host of the cluster's control plane endpoint.
	endpoint string

	// staged has the objects whose cause has been put to the plugin.
	staged []string

	secretsMu sync.Mutex
	secrets   []string
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// New starts a scenario on this bed, and returns once its cluster is ready. It does not call t.Parallel.
func (e *Env) New(t T, options ...Option) *Scenario {
	t.Helper()
	if asksPlugin() {
		t = lenient{t}
	}
	s := &Scenario{T: t, recorder: &invariants.Recorder{}}
	for _, option := range options {
		option(&s.setup)
	}
	if s.setup.simulatorOnly != "" && e.Cloud.Real() {
		t.Skipf("runs on the simulator only: %s", s.setup.simulatorOnly)
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	t.Cleanup(cancel)
	s.Ctx = ctx
	var err error
	s.Patience, err = e.patience()
	s.Must(err)
	if e.Stock {
		s.Waive(invariants.Explained, invariants.StockCanTakeOver)
	}

	label := notInLabel.ReplaceAllString(strings.ToLower(strings.TrimPrefix(t.Name(), "Test")), "-")
	label = strings.Trim(label[:min(len(label), 32)], "-")
	s.Namespace = label + "-" + strings.ToLower(rand.Text()[:5])
	if s.setup.namespace != "" {
		s.Namespace = s.setup.namespace
	}
	s.openProject(e.Cloud, label)
	s.MoveTo(e)
	s.Create(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	t.Cleanup(s.finish)

	s.Create(s.CredentialsSecret(fixture.CredentialsName, s.CloudsYAML()))
	s.Create(s.BootstrapSecret(fixture.BootstrapName, "#cloud-config "+rand.Text()+rand.Text()))
	if !s.setup.noCluster {
		s.CreateCluster()
		s.ClusterReady()
	}
	return s
}

func (s *Scenario) openProject(cloud *Cloud, label string) {
	s.T.Helper()
	var err error
	if host := s.setup.host; host != nil {
		s.Project, s.sharesProject, host.sharesProject = host.Project, true, true
	} else {
		s.Project, err = cloud.NewProject(s.Ctx, label)
		s.Must(err)
		s.T.Cleanup(func() {
			if err := s.Project.Remove(s.Ctx); err != nil {
				s.T.Errorf("%v", err)
			}
		})
	}
	s.Secret(s.Project.Password)
	if s.setup.routed && s.setup.host == nil {
		s.Must(s.Project.Route(s.Ctx, s.Project.Net))
	}
	s.Proxy, err = faults.NewProxy(cloud.AuthURL(), faults.ProxyOptions{TLS: s.setup.tls, Transport: tokenSpy{cloud.Transport, s}})
	s.Must(err)
	s.T.Cleanup(s.Proxy.Close)
}

// MoveTo makes the scenario look at another bed from now on, as after `clusterctl move`.
func (s *Scenario) MoveTo(e *Env) {
	s.T.Helper()
	if s.stopWatch != nil {
		s.stopWatch()
		history := s.History()
		for _, machine := range history.Machines.Live() {
			s.recorder.Observe(machine, true)
		}
		for _, server := range history.Servers.Live() {
			s.recorder.Observe(server, true)
		}
	}
	var ctx context.Context
	ctx, s.stopWatch = context.WithCancel(s.Ctx)
	s.Env, s.Client = e, e.Bed.Client
	s.Must(s.recorder.Watch(ctx, s.Client, s.Namespace))
}

// History returns every version of the namespace's OpenStackMachines, OpenStackServers and Events so far.
func (s *Scenario) History() invariants.History { return s.recorder.History() }

// Waive exempts the scenario from invariants that it breaks on purpose. Say why beside the call.
func (s *Scenario) Waive(waived ...invariants.Invariant) { s.waived = append(s.waived, waived...) }

// Inventory lists what the project holds.
func (s *Scenario) Inventory() tenant.Inventory {
	s.T.Helper()
	inventory, err := s.Project.Inventory(s.Ctx)
	s.Must(err)
	return inventory
}
