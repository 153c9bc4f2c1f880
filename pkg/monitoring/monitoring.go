// Package monitoring exports metrics about clusters, machines and watchers. No label names a machine.
package monitoring

import (
	"context"
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/utils/clock"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/capo-candor/candor/pkg/fleet"
	"github.com/capo-candor/candor/pkg/survey"
)

// Register adds the metrics to the manager's endpoint. Only the leader exports
// them, so that a sum over replicas counts each machine once.
func Register(ctx context.Context, mgr ctrl.Manager, watchFilter string, servers *fleet.Fleet, others *survey.Survey) error {
	informer, err := mgr.GetCache().GetInformer(ctx, &infrav1.OpenStackMachine{})
	if err != nil {
		return fmt.Errorf("watching OpenStackMachines for metrics: %w", err)
	}
	machines := &machineCollector{reader: mgr.GetCache(), watchFilter: watchFilter, clock: clock.RealClock{}, log: mgr.GetLogger().WithName("monitoring")}
	timer := newReadyTimer(watchFilter, clock.RealClock{})
	if _, err := informer.AddEventHandler(timer); err != nil {
		return fmt.Errorf("watching OpenStackMachines for metrics: %w", err)
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		var err error
		for _, collector := range []prometheus.Collector{
			machines, (*clusterCollector)(machines), timer.seconds, watcherCollector(servers.Health), expiryCollector(others.Expiries), leftBehind,
		} {
			err = errors.Join(err, metrics.Registry.Register(collector))
			defer metrics.Registry.Unregister(collector)
		}
		if err == nil {
			<-ctx.Done()
		}
		return err
	}))
}
