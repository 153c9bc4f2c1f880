package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/test/faults"
)

// arrivalPace keeps the API server, which shares the CPUs, from being the queue that is measured.
const arrivalPace = 200 * time.Millisecond

func latencyExperiment(c *config) experiment {
	size := c.latencyMachines
	return experiment{
		name: "latency", size: size,
		run: func(ctx context.Context, r *rig) error {
			for _, measure := range []func(*fleet, context.Context, int) error{(*fleet).measureActivation, (*fleet).measureRefusal} {
				f, err := r.newFleet(ctx)
				if err != nil {
					return err
				}
				if err := measure(f, ctx, size); err != nil {
					return err
				}
			}
			return nil
		},
		rows: func(candor, stock figures) []row {
			p := pair{candor, stock}
			return []row{
				p.limited("refusal", fmt.Sprintf("The cloud's refusal to `Ready` naming it, p99 of %d", size), "s", 1),
				p.limited("active", fmt.Sprintf("ACTIVE to `Ready`, p99 of %d", size), "s", 3),
			}
		},
	}
}

func (f *fleet) measureActivation(ctx context.Context, size int) error {
	if err := f.grow(ctx, size, arrivalPace, nil); err != nil {
		return err
	}
	if err := f.await(ctx, "all machines are Ready", f.allReady); err != nil {
		return err
	}
	var delays []figure
	for _, server := range f.simulated().Snapshot().Servers {
		if machine := f.sighting(server.Name); machine.ready {
			delays = append(delays, delay(server.Active, machine.since))
		}
	}
	f.record("active", p99(delays))
	return nil
}

// measureRefusal gives each machine a missing keypair of its own, so that none
// can learn of its refusal from another's.
func (f *fleet) measureRefusal(ctx context.Context, size int) error {
	keypair := func(machine string) string { return "no-key-" + machine }
	if err := f.grow(ctx, size, arrivalPace, func(name string, spec *infrav1.OpenStackMachineSpec) { spec.SSHKeyName = keypair(name) }); err != nil {
		return err
	}
	refused := map[string]time.Time{}
	if err := f.await(ctx, "Nova has refused every server", func() bool {
		for _, request := range f.proxy.Requests().Where(faults.Compute, "POST", "/servers$") {
			if request.Status == http.StatusBadRequest && refused[request.Name].IsZero() {
				refused[request.Name] = request.Done
			}
		}
		return len(refused) == size
	}); err != nil {
		return err
	}
	explained := func(name string, s sighting) bool {
		return strings.Contains(s.message, keypair(name)) || strings.Contains(s.message, "key_name")
	}
	if _, err := f.within(ctx, 10*time.Second, func() bool { return f.countWhere(explained) == size }); err != nil {
		return err
	}
	var delays []figure
	for name, at := range refused {
		delays = append(delays, delay(at, f.when(name, explained)))
	}
	f.record("refusal", p99(delays))
	return nil
}
