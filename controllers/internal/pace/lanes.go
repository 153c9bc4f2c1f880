package pace

import (
	"slices"
	"sync"

	"github.com/capo-candor/candor/pkg/cause"
)

// These are multiples of a lane's width.
const (
	// Once a cloud has busyCloud reconciles under way, each of its tenants gets only one, up to fullCloud.
	busyCloud, fullCloud = 5, 10
	// WorkersPerLane gives the workers that a controller needs, so that a full cloud leaves as many to the others.
	WorkersPerLane = 2 * fullCloud
)

// Lane names a tenant of a cloud.
type Lane struct{ Cloud, Tenant string }

// Lanes bounds the reconciles that talk to one project, without blocking a worker:
// an object that finds its lane full is parked, and woken when there is room.
type Lanes struct {
	width int
	wake  func(Key)

	mu     sync.Mutex
	clouds map[string]cloudLanes
	// called holds the lane of each key that has been woken and whose reconcile has not begun.
	called map[Key]Lane
}

// cloudLanes are by tenant.
type cloudLanes map[string]*lane

type lane struct {
	// active has the cause of each reconcile that has waited long for the cloud, and else nil.
	active          map[Key]*cause.Cause
	urgent, routine []Key
	parked          map[Key]bool
}

// NewLanes admits width reconciles for each tenant.
func NewLanes(width int, wake func(Key)) *Lanes {
	return &Lanes{width: width, wake: wake, clouds: map[string]cloudLanes{}, called: map[Key]Lane{}}
}

// Enter returns the function that leaves the lane, or nil if the key was parked. Urgent keys are woken first.
func (l *Lanes) Enter(at Lane, key Key, urgent bool) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.clouds[at.Cloud] == nil {
		l.clouds[at.Cloud] = cloudLanes{}
	}
	cloud := l.clouds[at.Cloud]
	if cloud[at.Tenant] == nil {
		cloud[at.Tenant] = &lane{active: map[Key]*cause.Cause{}, parked: map[Key]bool{}}
	}
	ln := cloud[at.Tenant]
	switch {
	case l.hasRoom(len(ln.active), cloud.active()):
		ln.active[key] = nil
		delete(ln.parked, key)
		return func() { l.leave(at, key) }
	case urgent && !slices.Contains(ln.urgent, key):
		ln.urgent = append(ln.urgent, key)
	case !ln.parked[key]:
		ln.routine = append(ln.routine, key)
	}
	ln.parked[key] = true
	return nil
}

func (l *Lanes) hasRoom(inLane, inCloud int) bool {
	return inLane < l.width && inCloud < busyCloud*l.width || inLane == 0 && inCloud < fullCloud*l.width
}

func (c cloudLanes) active() (total int) {
	for _, ln := range c {
		total += len(ln.active)
	}
	return total
}

func (l *Lanes) leave(at Lane, key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.clouds[at.Cloud][at.Tenant].active, key)
	l.callNext(at.Cloud)
}

// MarkSlow records that the key's reconcile waits for a slow cloud. Those parked behind it are woken to say so too.
func (l *Lanes) MarkSlow(key Key, why *cause.Cause) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, cloud := range l.clouds {
		for _, ln := range cloud {
			if _, inside := ln.active[key]; !inside {
				continue
			}
			if ln.slow() == nil {
				for parked := range ln.parked {
					l.wake(parked)
				}
			}
			ln.active[key] = why
		}
	}
}

// Slow returns the slowness that holds up a lane: its own or, if the cloud is too full to admit it, the cloud's.
func (l *Lanes) Slow(at Lane) *cause.Cause {
	l.mu.Lock()
	defer l.mu.Unlock()
	cloud := l.clouds[at.Cloud]
	if ln := cloud[at.Tenant]; ln != nil && len(ln.active) > 0 {
		return ln.slow()
	}
	for _, ln := range cloud {
		if why := ln.slow(); why != nil {
			return why
		}
	}
	return nil
}

func (ln *lane) slow() *cause.Cause {
	for _, why := range ln.active {
		if why != nil {
			return why
		}
	}
	return nil
}

// Begin starts a key's reconcile and returns the function that ends it. If the key
// was called to a lane and never came, being gone or paused, its turn then passes on.
func (l *Lanes) Begin(key Key) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	at, called := l.called[key]
	delete(l.called, key)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if called {
			l.callNext(at.Cloud)
		}
	}
}

// callNext fills the cloud's free places, from the emptiest lane first.
func (l *Lanes) callNext(name string) {
	cloud := l.clouds[name]
	total, called := cloud.active(), map[string]int{}
	for _, at := range l.called {
		if at.Cloud == name {
			total++
			called[at.Tenant]++
		}
	}
	for ; ; total++ {
		next, least := "", l.width
		for tenant, ln := range cloud {
			if taken := len(ln.active) + called[tenant]; len(ln.parked) > 0 && taken < least {
				next, least = tenant, taken
			}
		}
		if !l.hasRoom(least, total) {
			break
		}
		key := cloud[next].dequeue()
		l.called[key] = Lane{name, next}
		called[next]++
		l.wake(key)
	}
	for tenant, ln := range cloud {
		if len(ln.active)+len(ln.parked) == 0 {
			delete(cloud, tenant)
		}
	}
	if len(cloud) == 0 {
		delete(l.clouds, name)
	}
}

// dequeue needs a parked key. The queues may also hold keys that have entered meanwhile.
func (ln *lane) dequeue() Key {
	for {
		queue := &ln.urgent
		if len(*queue) == 0 {
			queue = &ln.routine
		}
		key := (*queue)[0]
		*queue = (*queue)[1:]
		if ln.parked[key] {
			delete(ln.parked, key)
			return key
		}
	}
}
