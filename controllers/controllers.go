// Package controllers adds the controllers in its folders to a manager.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/controllers/cluster"
	"github.com/capo-candor/candor/controllers/guest"
	"github.com/capo-candor/candor/controllers/internal/reconcile"
	"github.com/capo-candor/candor/controllers/internal/wrapper"
	"github.com/capo-candor/candor/controllers/ippool"
	"github.com/capo-candor/candor/controllers/machine"
	"github.com/capo-candor/candor/controllers/server"
	"github.com/capo-candor/candor/controllers/template"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/survey"
)

// Options tunes the controllers. Each field but the last two has a flag, where it is explained.
type Options struct {
	timers.Timers
	WatchFilter string
	DefaultCA   []byte

	MachineConcurrency  int
	ClusterConcurrency  int
	TemplateConcurrency int
	CloudConcurrency    int
	CloudQPS            float64

	RetryFailedBuilds bool
	ReadConsoles      bool

	// Transport and Fence are explained in cloud.Options.
	Transport http.RoundTripper
	Fence     cloud.Fence
}

// DefaultOptions are the manager's defaults.
func DefaultOptions() Options {
	requests := cloud.DefaultOptions()
	return Options{
		Timers:              timers.Defaults(),
		MachineConcurrency:  20,
		ClusterConcurrency:  10,
		TemplateConcurrency: 10,
		CloudConcurrency:    requests.Concurrency,
		CloudQPS:            requests.QPS,
		ReadConsoles:        true,
	}
}

// Set is the controllers of one manager, which share their connections.
type Set struct {
	// Fleet has the watchers of servers.
	Fleet *fleet.Fleet
	// Survey watches all else.
	Survey *survey.Survey

	manager ctrl.Manager
	options Options
	env     reconcile.Environment
}

// Setup adds the machine and server controllers. Their watchers end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) (*Set, error) {
	env := reconcile.Environment{
		Identities:  cloud.NewIdentities(mgr.GetCache(), mgr.GetAPIReader(), o.DefaultCA),
		Pool:        cloud.NewPool(cloud.Options{Timers: o.Timers, QPS: o.CloudQPS, Concurrency: o.CloudConcurrency, Transport: o.Transport, Fence: o.Fence}),
		Survey:      survey.New(ctx, o.PollInterval),
		Timers:      o.Resolved(),
		WatchFilter: o.WatchFilter,
	}
	watchers, err := server.Setup(ctx, mgr, env, server.Options{Concurrency: o.MachineConcurrency, RetryFailedBuilds: o.RetryFailedBuilds})
	if err != nil {
		return nil, fmt.Errorf("setting up the OpenStackServer controller: %w", err)
	}
	// Only control planes ask the cloud here, and each place in a lane costs idle workers.
	if err := machine.Setup(mgr, env, watchers, max(o.MachineConcurrency/2, 1)); err != nil {
		return nil, fmt.Errorf("setting up the OpenStackMachine controller: %w", err)
	}
	return &Set{Fleet: watchers, Survey: env.Survey, manager: mgr, options: o, env: env}, nil
}

// AddInfrastructure adds the controllers of OpenStackClusters and floating IP pools.
func (s *Set) AddInfrastructure(ctx context.Context) error {
	return errors.Join(cluster.Setup(s.manager, s.env, max(s.options.ClusterConcurrency, 1)), ippool.Setup(ctx, s.manager, s.env))
}

// AddGuests adds the controller that tells why a running machine has no Node.
func (s *Set) AddGuests() error { return guest.Setup(s.manager, s.env, s.options.ReadConsoles) }

// AddTemplates adds the controller that tells the autoscaler what a template's machines have.
func (s *Set) AddTemplates() error {
	return template.Setup(s.manager, s.env, s.options.TemplateConcurrency)
}

// UpstreamRecorder returns the recorder for upstream's Events, without those that Candor emits in cleaner words.
func UpstreamRecorder(recorder record.EventRecorder) record.EventRecorder {
	return wrapper.Recorder{EventRecorder: recorder}
}
