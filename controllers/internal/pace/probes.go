package pace

import (
	"slices"
	"sync"
	"time"
)

// turnsPerSuccess triples the builds of a group with each round that succeeds.
const turnsPerSuccess = 2

// Probes lets a few objects try a costly thing for all that want it. Unlike those of SharedRetries, a
// turn lasts until its outcome is known, and stays with the same objects, whose back-off therefore grows.
type Probes struct {
	wake func(Key)

	mu      sync.Mutex
	groups  map[RetryKey]*probeGroup
	groupOf map[Key]*probeGroup
}

type probeGroup struct {
	retryKey RetryKey
	// The first width+earned members have a turn.
	members       []Key
	width, earned int
	succeededAt   time.Time
}

// NewProbes returns a Probes that wakes each object whose turn has come.
func NewProbes(wake func(Key)) *Probes {
	return &Probes{wake: wake, groups: map[RetryKey]*probeGroup{}, groupOf: map[Key]*probeGroup{}}
}

// Turn puts the key in a group of which width members may try. It also returns when one last succeeded.
func (p *Probes) Turn(key Key, retryKey RetryKey, width int) (hasTurn bool, succeededAt time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.groupOf[key]; in == nil || in.retryKey != retryKey {
		p.leave(key)
		if p.groups[retryKey] == nil {
			p.groups[retryKey] = &probeGroup{retryKey: retryKey, width: width}
		}
		p.groupOf[key] = p.groups[retryKey]
		p.groupOf[key].members = append(p.groupOf[key].members, key)
	}
	in := p.groupOf[key]
	return slices.Contains(in.probing(), key), in.succeededAt
}

func (in *probeGroup) probing() []Key { return in.members[:min(in.width+in.earned, len(in.members))] }

// Failed takes back the turns that the key's group has earned.
func (p *Probes) Failed(key Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.groupOf[key]; in != nil {
		in.earned = 0
	}
}

// Succeeded takes the key out of its group, and lets more of the others try.
func (p *Probes) Succeeded(key Key, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if in := p.groupOf[key]; in != nil {
		in.earned, in.succeededAt = in.earned+turnsPerSuccess, now
		p.leave(key)
	}
}

// Leave passes the key's turn on.
func (p *Probes) Leave(key Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.leave(key)
}

func (p *Probes) leave(key Key) {
	in := p.groupOf[key]
	if in == nil {
		return
	}
	delete(p.groupOf, key)
	if in.members = slices.DeleteFunc(in.members, func(member Key) bool { return member == key }); len(in.members) == 0 {
		delete(p.groups, in.retryKey)
	}
	for _, member := range in.probing() {
		p.wake(member)
	}
}
