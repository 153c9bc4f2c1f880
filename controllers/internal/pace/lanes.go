package pace

import (
	"slices"
	"sync"
)

// WorkersPerLane times a lane's width is the number of workers that a controller
// needs, so that this many clouds, less one, can hang without delaying another.
const WorkersPerLane = 10

// Lanes bounds the reconciles that talk to one cloud, without blocking a worker:
// an object that finds its lane full is parked, and woken when there is room.
type Lanes struct {
	width int
	wake  func(Key)

	mu    sync.Mutex
	lanes map[string]*lane
	// called holds the cloud of each key that has been woken and whose reconcile has not begun.
	called map[Key]string
}

type lane struct {
	active          int
	urgent, routine []Key
	parked          map[Key]bool
}

// NewLanes admits width reconciles for each cloud.
func NewLanes(width int, wake func(Key)) *Lanes {
	return &Lanes{width: width, wake: wake, lanes: map[string]*lane{}, called: map[Key]string{}}
}

// Enter returns the function that leaves the lane, or nil if the key was parked. Urgent keys are woken first.
func (l *Lanes) Enter(cloud string, key Key, urgent bool) (leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ln := l.lanes[cloud]
	if ln == nil {
		ln = &lane{parked: map[Key]bool{}}
		l.lanes[cloud] = ln
	}
	switch {
	case ln.active < l.width:
		ln.active++
		delete(ln.parked, key)
		return func() { l.leave(cloud, ln) }
	case urgent && !slices.Contains(ln.urgent, key):
		ln.urgent = append(ln.urgent, key)
	case !ln.parked[key]:
		ln.routine = append(ln.routine, key)
	}
	ln.parked[key] = true
	return nil
}

func (l *Lanes) leave(cloud string, ln *lane) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ln.active--
	l.callNext(cloud, ln)
}

// Begin starts a key's reconcile and returns the function that ends it. If the key
// was called to a lane and never came, being gone or paused, its turn then passes on.
func (l *Lanes) Begin(key Key) (end func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	cloud, called := l.called[key]
	delete(l.called, key)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if ln := l.lanes[cloud]; called && ln != nil {
			l.callNext(cloud, ln)
		}
	}
}

func (l *Lanes) callNext(cloud string, ln *lane) {
	free := l.width - ln.active
	for _, calledTo := range l.called {
		if calledTo == cloud {
			free--
		}
	}
	for _, queue := range []*[]Key{&ln.urgent, &ln.routine} {
		for free > 0 && len(*queue) > 0 {
			key := (*queue)[0]
			*queue = (*queue)[1:]
			if ln.parked[key] {
				delete(ln.parked, key)
				l.called[key] = cloud
				l.wake(key)
				free--
			}
		}
	}
	if ln.active == 0 && len(ln.parked) == 0 {
		delete(l.lanes, cloud)
	}
}
