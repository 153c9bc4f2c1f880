package pace

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

// Group is the objects that wait for one thing, such as a quota or an image, with the rules by which they take turns at trying it.
type Group struct {
	// Connection is set where a try answers only for the same credentials, and else Project.
	Connection *cloud.Connection
	Project    cloud.Route
	// Digest stands for what they wait for.
	Digest [sha256.Size]byte

	// Seats is how many members keep their turn when a try fails.
	Seats int
	// AllUpTo is the size up to which every member has a turn.
	AllUpTo int
	// Every, if set, is how often the longest waiting member gets one try.
	Every time.Duration
	// Slowest, if set, is what Every grows to while nobody succeeds. Such a group's first member has a turn at once.
	Slowest time.Duration
	// Followers is how many members get a turn for each that succeeds.
	Followers int
}

// Turns lets a few objects try for all that wait for the same thing. An object is in one group at most.
type Turns struct {
	wake func(Key)

	mu     sync.Mutex
	groups map[Group]*members
	of     map[Key]*members
}

type members struct {
	Group
	// trying have a turn, and waiting do not. Both are oldest first.
	trying, waiting []Key
	// spare counts the turns that successes have earned while nobody was waiting.
	spare                int
	beganAt, succeededAt time.Time
	// replacing has, for a member that is using its turn, the IDs of what it replaces.
	replacing map[Key][]string
	timer     *time.Timer
}

func newMembers(group Group) *members {
	m := &members{Group: group, beganAt: time.Now(), replacing: map[Key][]string{}}
	if group.Slowest > 0 {
		m.spare = 1
	}
	return m
}

// NewTurns returns a Turns that wakes each object whose turn has come.
func NewTurns(wake func(Key)) *Turns {
	return &Turns{wake: wake, groups: map[Group]*members{}, of: map[Key]*members{}}
}

// Join moves the key to a group, unless it is there already. It returns when a member last succeeded.
func (t *Turns) Join(key Key, group Group) (succeededAt time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.of[key]; m != nil && m.Group == group {
		return m.succeededAt
	}
	t.leave(key, 0)
	if t.groups[group] == nil {
		t.groups[group] = newMembers(group)
	}
	m := t.groups[group]
	t.of[key] = m
	m.trying = append(m.trying, key)
	switch {
	case len(m.trying) <= m.seats():
	case m.spare > 0:
		m.spare--
	default:
		t.requeue(m, key)
	}
	return m.succeededAt
}

// GroupOf returns the key's group, and whether the key has to wait for its turn there. The group is zero if it has none.
func (t *Turns) GroupOf(key Key) (group Group, waiting bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.of[key]
	if m == nil {
		return Group{}, false
	}
	return m.Group, !slices.Contains(m.trying, key)
}

// Failed sends the key to the back of the queue, unless there is a seat for it.
func (t *Turns) Failed(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.of[key]
	if m == nil {
		return
	}
	m.spare = 0
	if len(m.trying) > m.seats() && slices.Contains(m.trying, key) {
		t.requeue(m, key)
	}
}

// Succeeded takes the key out of its group, and lets others follow.
func (t *Turns) Succeeded(key Key, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	m := t.of[key]
	if m == nil {
		return
	}
	m.succeededAt = now
	for _, seated := range m.trying[:min(m.Seats, len(m.trying))] {
		if seated != key {
			// It may be pausing after a failure that no longer counts.
			t.wake(seated)
		}
	}
	t.leave(key, m.Followers)
}

// Leave takes the key out of its group without a verdict on what the group waits for.
func (t *Turns) Leave(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.leave(key, 0)
}

// Grant lets the key try when it is next reconciled, whoever is ahead of it.
func (t *Turns) Grant(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if m := t.of[key]; m != nil && slices.Contains(m.waiting, key) {
		m.waiting = without(m.waiting, key)
		m.trying = append(m.trying, key)
	}
}

func (m *members) seats() int {
	if size := len(m.trying) + len(m.waiting); size <= m.AllUpTo {
		return size
	}
	return m.Seats
}

func (t *Turns) leave(key Key, followers int) {
	m := t.of[key]
	if m == nil {
		return
	}
	delete(t.of, key)
	delete(m.replacing, key)
	m.trying, m.waiting = without(m.trying, key), without(m.waiting, key)
	if len(m.trying)+len(m.waiting) == 0 {
		delete(t.groups, m.Group)
	}
	m.spare += max(followers-len(m.waiting), 0)
	t.callNext(m, max(followers, m.seats()-len(m.trying)))
}

func (t *Turns) requeue(m *members, key Key) {
	m.trying = without(m.trying, key)
	m.waiting = append(m.waiting, key)
	t.startTimer(m)
}

func (t *Turns) callNext(m *members, count int) {
	for range min(count, len(m.waiting)) {
		key := m.waiting[0]
		m.waiting = m.waiting[1:]
		m.trying = append(m.trying, key)
		t.wake(key)
	}
}

func (t *Turns) startTimer(m *members) {
	if m.Every == 0 || m.timer != nil || len(m.waiting) == 0 {
		return
	}
	m.timer = time.AfterFunc(m.pause(), func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		m.timer = nil
		t.callNext(m, 1)
		t.startTimer(m)
	})
}

// pause is a quarter of the time for which nobody has succeeded, so that a short fault is followed by a short wait.
func (m *members) pause() time.Duration {
	lasted := min(time.Since(m.beganAt), time.Since(m.succeededAt))
	return max(min(lasted/4, m.Slowest), m.Every)
}

func without(keys []Key, key Key) []Key {
	return slices.DeleteFunc(keys, func(other Key) bool { return other == key })
}
