package inquiry

import (
	"cmp"
	"context"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file finds what keeps a machine from getting its server.

// examineUnbuilt prefers the cloud's own refusal, where stock has kept one, to what can be worked out.
func (p *project) examineUnbuilt(ctx context.Context, connection *cloud.Connection, m *machine) {
	since := m.server.CreationTimestamp.Time
	volumes, volumeTrouble := p.examineVolumes(ctx, m)
	refusal, refused := p.createRefusal(m)
	if refusal != nil && volumeTrouble == nil {
		m.report(refusal, refused)
		return
	}

	made := preflight.Made{Ports: len(stock.PortIDs(m.server)) == len(m.server.Spec.Ports), Volumes: volumes > 0}
	problem := p.prober.Server(ctx, connection, m.Namespace, &m.server.Spec, made)
	if problem != nil && (!p.troublesProvider(problem) || problem.Reason == preflight.NotCheckedReason) {
		p.noteGap("what a machine's spec names", problem.Text())
		problem = nil
	}
	if why := cause.FirstProblem(problem, volumeTrouble, p.examineAddress(ctx, m)); why != nil {
		m.report(why, since)
	} else if !hasComplaint(m.server) {
		m.report(cause.Provisioning(), since)
	}
}

// examineVolumes also counts those that exist.
func (p *project) examineVolumes(ctx context.Context, m *machine) (made int, why *cause.Cause) {
	for _, wanted := range resolve.Volumes(m.server.Name, &m.server.Spec) {
		inventory := p.inventory(ctx, drift.Volumes)
		if inventory == nil {
			break
		}
		for _, volume := range inventory.VolumesNamed(wanted.Name) {
			made++
			if volume.Status == "available" {
				continue
			}
			judged := verdict.Volume{
				Actual: volume, Wanted: wanted, Fault: "its message was not read",
				Age: p.connection.Now(cause.Cinder).Sub(volume.Created()), OverdueAfter: p.Timers.VolumeOverdueAfter,
			}
			why = cause.FirstProblem(why, judged.Problem(), verdict.AwaitingVolume(wanted))
			if why.Reason == api.VolumeCreateFailedReason && len(m.closerLooks) == 0 {
				m.lookCloser(func(ctx context.Context) {
					judged.Fault = p.connection.VolumeFault(ctx, volume.ID)
					m.report(judged.Problem(), volume.Created())
				})
			}
		}
	}
	return made, why
}

// examineAddress is nil unless stock waits for a pool. It does so between its look-ups and the ports, and sets no condition for it.
func (p *project) examineAddress(ctx context.Context, m *machine) *cause.Cause {
	ref := m.server.Spec.FloatingIPPoolRef
	if ref == nil || m.server.Status.Resolved == nil || conditions.IsTrue(m.server, api.FloatingAddressFromPoolReadyCondition) || len(stock.PortIDs(m.server)) > 0 {
		return nil
	}
	if ref.APIGroup == nil {
		return cause.New(api.InvalidMachineSpecReason, "floatingIPPoolRef has no apiGroup, and stock CAPO claims no address without one")
	}
	overdueAfter := p.Timers.AddressOverdueAfter
	address := verdict.Address{Pool: ref, Left: overdueAfter - time.Since(m.server.CreationTimestamp.Time), OverdueAfter: overdueAfter}
	pool := &infrav1alpha1.OpenStackFloatingIPPool{}
	if ref.Kind == stock.PoolKind && p.Management.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: ref.Name}, pool) == nil {
		address.PoolTrouble, _ = infrastructureRefusal(pool, nil)
	}
	m.starved = !address.Cause().IsWait()
	return address.Cause()
}

// blamePools makes a pool that gives a machine no address the cause of its cluster too, as the manager does.
func blamePools(machines []*machine, clusters []*cluster) {
	starved := map[*infrav1.OpenStackCluster]*diagnosis.Finding{}
	for _, m := range machines {
		if m.starved && m.answer.Trouble.Reason == api.FloatingIPErrorReason {
			starved[m.cluster] = m.answer.Trouble
		}
	}
	for _, c := range clusters {
		c.answer.Trouble = cmp.Or(c.answer.Trouble, starved[c.infra])
	}
}
