package inquiry

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/drift"
	"github.com/capo-candor/candor/pkg/preflight"
)

// project reads each list once, and only if something needs it. One goroutine examines it.
type project struct {
	*inquiry
	connection *cloud.Connection
	logins     []*login
	prober     *preflight.Prober

	servers func() (serverList, error)
	// inventories has nil for a list that could not be read, and failures the cause of that.
	inventories map[drift.List]*drift.Inventory
	failures    map[drift.List]*cause.Cause
}

type serverList struct{ byID, byName map[string]*cloud.Server }

func newProject(ctx context.Context, in *inquiry, connection *cloud.Connection) *project {
	p := &project{
		inquiry: in, connection: connection, prober: preflight.NewProber(in.Management),
		inventories: map[drift.List]*drift.Inventory{}, failures: map[drift.List]*cause.Cause{},
	}
	p.servers = sync.OnceValues(func() (serverList, error) {
		list := serverList{map[string]*cloud.Server{}, map[string]*cloud.Server{}}
		return list, connection.EachServerPage(ctx, cloud.ServerFilter{}, func(page []cloud.Server) bool {
			for i := range page {
				list.byID[page[i].ID], list.byName[page[i].Name] = &page[i], &page[i]
			}
			return true
		})
	})
	return p
}

func (p *project) examine(ctx context.Context) {
	var unlisted []*machine
	for _, l := range p.logins {
		for _, c := range l.clusters {
			p.examineCluster(ctx, l.connection, c)
		}
		if len(l.machines) > 0 {
			unlisted = append(unlisted, p.examineMachines(ctx, l)...)
		}
		p.noteExpiry(ctx, l)
	}
	p.explainUnlisted(ctx, unlisted)
}

// inventory returns nil for a list that cannot be read. One that the cloud does not offer or allow is no gap, as in the manager.
func (p *project) inventory(ctx context.Context, list drift.List) *drift.Inventory {
	if known, asked := p.inventories[list]; asked {
		return known
	}
	inventory, err := drift.Read(ctx, p.connection, list)
	if err != nil {
		inventory, p.failures[list] = nil, cause.Of(err)
		if !cause.IsRefusal(err) && !cloud.LacksExtension(err) {
			p.noteGap("the cloud's "+string(list), cause.Of(err).Text())
		}
	}
	p.inventories[list] = inventory
	return inventory
}

func (p *project) findDrift(ctx context.Context, wants drift.Wants) (found []drift.Finding) {
	for list, check := range wants.Checks() {
		if inventory := p.inventory(ctx, list); inventory != nil {
			found = append(found, check(inventory)...)
		}
	}
	return found
}

// noteDrift puts the findings ahead of any other notice. Nothing tells since when they hold.
func noteDrift(answer *diagnosis.Answer, found []drift.Finding) {
	if why := drift.CauseUnderStock(found); why != nil {
		answer.Notices = slices.Insert(answer.Notices, 0, diagnosis.Asked(why, time.Time{}, false).At(diagnosis.Drifted))
	}
}

// noteExpiry tells it of the clusters, and of the machines only where their credentials are no cluster's.
func (p *project) noteExpiry(ctx context.Context, l *login) {
	if p.Credentials != nil || l.connection.LearnExpiry(ctx) != nil {
		return
	}
	at, _ := l.connection.Expiry()
	if at.IsZero() || time.Until(at) > timers.ExpiryNotice {
		return
	}
	notice := diagnosis.Asked(cloud.Expiring(l.ref.Name, at), time.Time{}, false).At(diagnosis.Expiring)
	for _, c := range l.clusters {
		c.answer.Notices = append(c.answer.Notices, notice)
	}
	for _, m := range l.machines {
		if len(l.clusters) == 0 {
			m.answer.Notices = append(m.answer.Notices, notice)
		}
	}
}
