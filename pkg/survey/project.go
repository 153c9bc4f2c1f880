package survey

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/drift"
)

var (
	// everyRound has the lists that show a loss on the way to the API.
	everyRound = []drift.List{drift.Pools, drift.FloatingIPs}
	// inTurn has the others, of which each round reads one row.
	inTurn = [][]drift.List{
		{drift.Ports, drift.Networks},
		{drift.Routers, drift.Volumes},
		{drift.Groups, drift.Subnets},
		{drift.LoadBalancers, drift.Listeners, drift.Monitors},
	}
)

const (
	// credentials stands for the request that tells an expiry, wherever a list is meant.
	credentials drift.List = "application_credentials"
	// A refusal answers for this many rounds, which by default is an hour.
	roundsPerRefusal = 52
	// credentialsPerList bounds the requests for a list that the project's credentials fail at, one after the other.
	credentialsPerList = 3
)

// project is the loop of one project in one region.
type project struct {
	survey   *Survey
	stop     context.CancelFunc
	subjects sets.Set[*subject]
	// reading has the lists that are under way. Each is read on its own, so that one which hangs holds up no other.
	reading sets.Set[drift.List]
	// tried has, for credentials that have failed at a list, when to try again.
	tried map[attempt]failure
}

type attempt struct {
	list       drift.List
	connection *cloud.Connection
}

type failure struct {
	retryAt time.Time
	// refused is set if asking again would get the same answer.
	refused bool
}

func (s *Survey) projectFor(route cloud.Route) *project {
	if s.projects[route] == nil {
		ctx, stop := context.WithCancel(s.lifetime)
		s.projects[route] = &project{survey: s, stop: stop, subjects: sets.New[*subject](), reading: sets.New[drift.List](), tried: map[attempt]failure{}}
		go s.projects[route].run(ctx)
	}
	return s.projects[route]
}

func (p *project) run(ctx context.Context) {
	ticker := time.NewTicker(p.survey.round)
	defer ticker.Stop()
	for round := 0; ; round++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			p.beginRound(ctx, slices.Concat(everyRound, inTurn[round%len(inTurn)]))
		}
	}
}

func (p *project) beginRound(ctx context.Context, lists []drift.List) {
	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	maps.DeleteFunc(p.tried, func(_ attempt, f failure) bool { return !time.Now().Before(f.retryAt) })
	// Each list begins with other credentials, which spares package fleet its own check of them.
	for i, list := range lists {
		if !p.reading.Has(list) {
			p.reading.Insert(list)
			go p.read(ctx, list, p.connectionsFor(list, i))
		}
	}
	if !p.reading.Has(credentials) {
		p.reading.Insert(credentials)
		go p.learnExpiries(ctx, p.connectionsFor(credentials, 0))
	}
}

// connectionsFor returns the credentials that may be tried for a list, those that have been idle for longest first, but for skip of them.
func (p *project) connectionsFor(list drift.List, skip int) []*cloud.Connection {
	usable := sets.New[*cloud.Connection]()
	for s := range p.subjects {
		if _, failed := p.tried[attempt{list, s.Connection}]; !failed && s.needs(list) {
			usable.Insert(s.Connection)
		}
	}
	sorted := slices.SortedFunc(maps.Keys(usable), func(a, b *cloud.Connection) int { return a.LastAccepted().Compare(b.LastAccepted()) })
	skip = min(skip, len(sorted))
	return slices.Concat(sorted[skip:], sorted[:skip])
}

func (s *subject) needs(list drift.List) bool {
	if list == credentials {
		_, known := s.Connection.Expiry()
		return !known
	}
	return s.results[list] != nil
}

func (p *project) read(ctx context.Context, list drift.List, connections []*cloud.Connection) {
	asked := time.Now()
	var inventory *drift.Inventory
	for _, connection := range connections[:min(len(connections), credentialsPerList)] {
		listed, err := drift.Read(ctx, connection, list)
		if err == nil {
			inventory = listed
		}
		if err == nil || !p.noteFailure(ctx, attempt{list, connection}, err) {
			break
		}
	}

	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	p.reading.Delete(list)
	// In an outage, what is known stands.
	refusedToAll := len(p.connectionsFor(list, 0)) == 0
	for s := range p.subjects {
		if inventory != nil || refusedToAll && p.tried[attempt{list, s.Connection}].refused {
			s.take(list, inventory, asked)
		}
	}
}

// learnExpiries asks once for each application credential. It also wakes the objects whose expiry has come near.
func (p *project) learnExpiries(ctx context.Context, connections []*cloud.Connection) {
	for _, connection := range connections {
		if err := connection.LearnExpiry(ctx); err != nil && !p.noteFailure(ctx, attempt{credentials, connection}, err) {
			break
		}
	}
	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	p.reading.Delete(credentials)
	for s := range p.subjects {
		s.tell()
	}
}

// noteFailure reports whether other credentials might fare better.
func (p *project) noteFailure(ctx context.Context, a attempt, err error) bool {
	why := cause.Of(err)
	f := failure{retryAt: time.Now().Add(roundsPerRefusal * p.survey.round), refused: cause.IsRefusal(err) || cloud.LacksExtension(err)}
	switch {
	case ctx.Err() != nil:
		return false
	case f.refused:
		ctrl.LoggerFrom(ctx).Info("The cloud refuses a list, so that kind is not watched", "project", a.connection.ProjectID, "list", a.list, "message", why.Text())
	case why.Entry().Kind == cause.Credentials:
		// The object's own reconcile reports that.
		f.retryAt = time.Now().Add(p.survey.round * time.Duration(len(inTurn)))
	default:
		ctrl.LoggerFrom(ctx).Info("Cannot read a list", "project", a.connection.ProjectID, "list", a.list, "message", why.Text())
		return false
	}
	p.survey.mu.Lock()
	defer p.survey.mu.Unlock()
	p.tried[a] = f
	return true
}
