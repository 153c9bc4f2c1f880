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
}

type lane struct {
	active          int
	urgent, routine []Key
	parked          map[Key]bool
}

// NewLanes admits width reconciles for each cloud.
func NewLanes(width int, wake func(Key)) *Lanes {
	return &Lanes{width: width, wake: wake, lanes: map[string]*lane{}}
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
	// One for every free place, not just this one: a key that is woken may be gone.
	free := l.width - ln.active
	for _, queue := range []*[]Key{&ln.urgent, &ln.routine} {
		for free > 0 && len(*queue) > 0 {
			key := (*queue)[0]
			*queue = (*queue)[1:]
			if ln.parked[key] {
				delete(ln.parked, key)
				l.wake(key)
				free--
			}
		}
	}
	if ln.active == 0 && len(ln.parked) == 0 {
		delete(l.lanes, cloud)
	}
}
