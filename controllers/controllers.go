// Package controllers wires Candor's own controllers to a manager.
package controllers

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/controllers/guest"
	"github.com/capo-candor/candor/controllers/internal/infra"
	"github.com/capo-candor/candor/controllers/machine"
	"github.com/capo-candor/candor/controllers/server"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/fleet"
)

// Options tunes the controllers. Each field has a flag, where it is explained.
type Options struct {
	WatchFilter string
	Concurrency int
	DefaultCA   []byte
	Cloud       cloud.Options
	Fleet       fleet.Options

	RetryMaxDelay                                             time.Duration
	BuildOverdueAfter, VolumeOverdueAfter, MemberOverdueAfter time.Duration
	CleanupGrace, LateCreateWindow                            time.Duration
	ServerTimers                                              server.Timers
	MachineTimers                                             machine.Timers

	ClusterConcurrency       int
	LoadBalancerOverdueAfter time.Duration

	RetryFailedBuilds, ReadConsoles    bool
	GuestLateAfter, GuestCheckInterval time.Duration
}

// DefaultOptions are the manager's defaults.
func DefaultOptions() Options {
	return Options{
		Concurrency: 20, Cloud: cloud.DefaultOptions(),
		Fleet:             fleet.Options{Interval: 30 * time.Second, BusyInterval: 2 * time.Second},
		RetryMaxDelay:     30 * time.Second,
		BuildOverdueAfter: 15 * time.Minute, VolumeOverdueAfter: 5 * time.Minute, MemberOverdueAfter: 5 * time.Minute,
		CleanupGrace: 2 * time.Minute, LateCreateWindow: 2 * time.Minute,
		ClusterConcurrency: 10, LoadBalancerOverdueAfter: 10 * time.Minute,
		ReadConsoles: true, GuestLateAfter: 2 * time.Minute, GuestCheckInterval: 55 * time.Second,
	}
}

// Shared is what the rest of the manager uses of the two controllers.
type Shared struct {
	Scopes cloud.ScopeFactory
	Fleet  *fleet.Fleet
}

// Setup adds the machine and server controllers. Their watchers end with ctx.
func Setup(ctx context.Context, mgr ctrl.Manager, o Options) (Shared, error) {
	identities, pool := cloud.NewIdentities(mgr.GetCache(), mgr.GetAPIReader(), o.DefaultCA), cloud.NewPool(o.Cloud)
	watchers, err := server.Setup(ctx, mgr, identities, pool, server.Options{
		WatchFilter: o.WatchFilter, Concurrency: o.Concurrency, Fleet: o.Fleet, RetryMaxDelay: o.RetryMaxDelay,
		BuildOverdueAfter: o.BuildOverdueAfter, VolumeOverdueAfter: o.VolumeOverdueAfter, LateCreateWindow: o.LateCreateWindow,
		CleanupGrace: o.CleanupGrace, RetryFailedBuilds: o.RetryFailedBuilds, Timers: o.ServerTimers,
	})
	if err != nil {
		return Shared{}, fmt.Errorf("setting up the OpenStackServer controller: %w", err)
	}
	err = machine.Setup(mgr, identities, pool, watchers, machine.Options{
		WatchFilter: o.WatchFilter, Concurrency: o.Concurrency, RetryMaxDelay: o.RetryMaxDelay, PollInterval: o.Fleet.BusyInterval,
		MemberOverdueAfter: o.MemberOverdueAfter, CleanupGrace: o.CleanupGrace, LateCreateWindow: o.LateCreateWindow, Timers: o.MachineTimers,
	})
	if err != nil {
		return Shared{}, fmt.Errorf("setting up the OpenStackMachine controller: %w", err)
	}
	return Shared{Scopes: cloud.ScopeFactory{Identities: identities, Pool: pool}, Fleet: watchers}, nil
}

// SetupInfrastructure adds the controllers of OpenStackClusters and floating IP pools, which wrap upstream's.
func SetupInfrastructure(ctx context.Context, mgr ctrl.Manager, shared Shared, o Options) error {
	return infra.Setup(ctx, mgr, shared.Scopes, infra.Options{
		WatchFilter: o.WatchFilter, Concurrency: max(o.ClusterConcurrency, 1), RetryMaxDelay: o.RetryMaxDelay, PollInterval: o.Fleet.BusyInterval,
		CleanupGrace: o.CleanupGrace, LateCreateWindow: o.LateCreateWindow, BalancerOverdueAfter: o.LoadBalancerOverdueAfter,
	})
}

// SetupGuests adds the controller that tells why a running machine has no Node.
func SetupGuests(mgr ctrl.Manager, shared Shared, o Options) error {
	return guest.Setup(mgr, shared.Scopes, guest.Options{
		WatchFilter: o.WatchFilter, RetryMaxDelay: o.RetryMaxDelay, ReadConsoles: o.ReadConsoles, LateAfter: o.GuestLateAfter, Interval: o.GuestCheckInterval,
	})
}

// UpstreamRecorder returns the recorder for upstream's Events, without those that Candor emits in cleaner words.
func UpstreamRecorder(recorder record.EventRecorder) record.EventRecorder {
	return infra.Recorder{EventRecorder: recorder}
}
