package inquiry

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/resolve"
	"github.com/capo-candor/candor/pkg/stock"
	"github.com/capo-candor/candor/pkg/verdict"
)

// This file judges a machine that has, or has had, a server.

// examineMachines returns those whose server Nova's list lacks.
func (p *project) examineMachines(ctx context.Context, l *login) (unlisted []*machine) {
	servers, err := p.servers()
	if err != nil {
		p.cannotAskNova(l.machines, "the cloud's servers", err)
		return nil
	}
	for _, m := range l.machines {
		m.project, m.actual = p, servers.byID[m.InstanceID]
		if m.InstanceID == "" {
			// Stock takes a server by its name too.
			m.actual = servers.byName[m.InfraName]
		}
		switch {
		case !m.Deleted.IsZero():
			p.examineDeletion(m)
		case m.actual != nil:
			p.examineServer(ctx, m)
		case m.InstanceID == "":
			p.examineUnbuilt(ctx, l.connection, m)
		default:
			unlisted = append(unlisted, m)
		}
	}
	return unlisted
}

func (p *project) examineServer(ctx context.Context, m *machine) {
	m.answer.InstanceID = m.actual.ID
	if m.Group == diagnosis.ControlPlaneGroup {
		m.answer.Host = m.actual.HostID
	}
	if m.actual.Status == cloud.StateError && m.actual.Fault.Message == "" {
		// Nova's list lacks the fault of a server that got no host.
		m.actual.Fault.Message = "its fault was not read"
		m.lookCloser(func(ctx context.Context) { p.askAboutServer(ctx, m) })
	}
	if p.judgeState(ctx, m) {
		return
	}
	portIDs := stock.PortIDs(m.server)
	wants := drift.OfMachine(m.server, m.actual.ID, portIDs, m.cluster)
	if ports := p.inventory(ctx, drift.Ports); ports != nil {
		if lost := wants.LostPort(ports); lost >= 0 {
			m.report(verdict.PortLost(lost), time.Time{})
			return
		}
	}
	if why, since := p.examineIngress(ctx, m); why != nil {
		m.report(why, since)
		return
	}

	found, server := p.findDrift(ctx, wants), drift.Server{Object: m.server, Actual: m.actual}
	if !p.needsHistory(m, server, found) {
		noteDrift(&m.answer, append(found, server.Compare(drift.History{})...))
		return
	}
	// Without its history, a server whose image was looked up again would seem rebuilt.
	noteDrift(&m.answer, found)
	m.lookCloser(func(ctx context.Context) {
		history, err := drift.ReadHistory(ctx, p.connection, m.actual.ID)
		if err != nil && !cause.IsRefusal(err) {
			p.noteGap("a server's history", cause.Of(err).Text())
			return
		}
		m.answer.Notices = slices.DeleteFunc(m.answer.Notices, func(f *diagnosis.Finding) bool { return f.Level == diagnosis.Drifted })
		noteDrift(&m.answer, append(history.Attribute(found), server.Compare(history)...))
	})
}

// judgeState reports whether the state of the server, which may be gone, holds the machine up.
func (p *project) judgeState(ctx context.Context, m *machine) bool {
	why := verdict.Server{
		Actual: m.actual, Ports: m.server.Spec.Ports, Served: m.hasServed(),
		Now: p.connection.Now(cause.Nova), BuildOverdueAfter: p.Timers.BuildOverdueAfter,
	}.Cause()
	if why == nil {
		return false
	}
	var since time.Time
	if m.actual != nil {
		since = m.actual.Updated
	}
	if why.Reason == api.NoValidHostReason {
		why = p.withDemands(ctx, why, m)
	}
	m.report(why, since)
	p.attribute(m, why)
	return true
}

func (p *project) withDemands(ctx context.Context, why *cause.Cause, m *machine) *cause.Cause {
	groups, _ := p.connection.ServerGroups(ctx) // The cause stands without them.
	servers, _ := p.servers()                   // It has worked, or no server would be judged.
	return resolve.Resolver{Cloud: p.connection}.WithDemands(ctx, why, resolve.Homeless{
		Object: m.server, Actual: m.actual, Groups: groups, ReadServer: func(id string) *cloud.Server { return servers.byID[id] },
	})
}

// attribute has a closer look tell who brought a cause about.
func (p *project) attribute(m *machine, why *cause.Cause) {
	if id := cmp.Or(m.answer.InstanceID, m.InstanceID); verdict.ComesFromAction(why.Reason) && id != "" {
		m.lookCloser(func(ctx context.Context) {
			history, _ := p.connection.ServerActions(ctx, id) // The cause stands without it.
			m.answer.Action = verdict.ActionBehind(why.Reason, history)
		})
	}
}

// needsHistory is true if something hints at a resize, a rebuild or a detachment.
func (p *project) needsHistory(m *machine, server drift.Server, found []drift.Finding) bool {
	builtBy := m.actual.Created.Add(p.Timers.BuildOverdueAfter)
	if ready := conditions.Get(m.server, api.ReadyCondition); ready != nil && ready.Status == corev1.ConditionTrue {
		builtBy = diagnosis.Earliest(builtBy, ready.LastTransitionTime.Add(timers.ClockAllowance))
	}
	isOfVolume := func(f drift.Finding) bool { return f.Reason == api.VolumeDriftedReason }
	return cloud.ParseTime(m.actual.LaunchedAt).After(builtBy) || server.SeemsAltered() || slices.ContainsFunc(found, isOfVolume)
}

func (p *project) examineDeletion(m *machine) {
	why, since := p.deletionRefusal(m)
	switch overdueAfter := p.Timers.DeleteOverdueAfter; {
	case why != nil:
		m.report(why, since)
		p.attribute(m, why)
	case m.actual != nil && m.actual.TaskState == "deleting" && p.connection.Now(cause.Nova).Sub(m.actual.Updated) >= overdueAfter:
		m.report(verdict.DeletionOverdue(m.actual, overdueAfter), m.actual.Updated)
	default:
		m.report(cause.Deleting(), m.Deleted)
	}
}

// explainUnlisted calls no server deleted for being absent from a list, which also lacks a cell that is down.
// A list of what has changed has the deleted ones, until the cloud archives them.
func (p *project) explainUnlisted(ctx context.Context, unlisted []*machine) {
	if len(unlisted) == 0 {
		return
	}
	waiting, oldest := map[string][]*machine{}, unlisted[0].Created
	for _, m := range unlisted {
		waiting[m.InstanceID], oldest = append(waiting[m.InstanceID], m), diagnosis.Earliest(oldest, m.Created)
	}
	// After a failure, each server is asked about by itself.
	_ = p.connection.EachServerPage(ctx, cloud.ServerFilter{ChangedSince: oldest.Add(-timers.ClockAllowance)}, func(page []cloud.Server) bool {
		for _, server := range page {
			for _, m := range waiting[server.ID] {
				m.actual = &server
				p.judgeState(ctx, m)
			}
			delete(waiting, server.ID)
		}
		return len(waiting) > 0
	})
	for _, m := range unlisted {
		if m.actual == nil {
			m.lookCloser(func(ctx context.Context) { p.askAboutServer(ctx, m) })
		}
	}
}

func (p *project) askAboutServer(ctx context.Context, m *machine) {
	actual, err := p.connection.Server(ctx, cmp.Or(m.answer.InstanceID, m.InstanceID))
	if err != nil {
		p.cannotAskNova([]*machine{m}, "a server", err)
		return
	}
	if m.actual = actual; actual == nil && !p.isHomeOf(ctx, m) {
		m.answer.Overrules = true
		m.reportBlind(verdict.Unconfirmed(p.connection.Location()))
		return
	}
	p.judgeState(ctx, m)
}

func (p *project) cannotAskNova(machines []*machine, what string, err error) {
	p.cannotAsk(&login{machines: machines}, what, cause.Of(err))
	if cause.HasStatus(err, http.StatusNotFound) {
		// Nova's own 404 is no error, so this is a gateway's.
		for _, m := range machines {
			m.answer.Overrules = true
		}
	}
}

// isHomeOf looks for a sign that a machine's server lived in this project: a port of its own, or its cluster's network.
func (p *project) isHomeOf(ctx context.Context, m *machine) bool {
	kind, ids := cloud.PortKind, stock.PortIDs(m.server)
	if len(ids) == 0 && m.cluster != nil && m.cluster.Status.Network != nil {
		kind, ids = cloud.NetworkKind, []string{m.cluster.Status.Network.ID}
	}
	if len(ids) == 0 {
		return false
	}
	found, _ := p.connection.Resource(ctx, kind, ids[0]) // No answer is no sign.
	return found != nil && found.ProjectID == p.connection.ProjectID
}
