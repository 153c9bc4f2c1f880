package pace

import (
	"crypto/sha256"
	"slices"
	"sync"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// Up to this many objects that wait for one thing each keep their own timer.
	smallGroup = 3
	// Each object that gets through lets this many others try.
	followers = 2
)

// RetryKey stands for something that several objects wait for, such as a quota or an image.
type RetryKey struct {
	Connection *cloud.Connection
	Digest     [sha256.Size]byte
}

// SharedRetries lets objects that wait for the same thing take turns at trying it.
type SharedRetries struct {
	every time.Duration
	wake  func(Key)

	mu      sync.Mutex
	groups  map[RetryKey]*group
	groupOf map[Key]*group
}

type group struct {
	retryKey RetryKey
	size     int
	// queue holds those who wait for their turn, and queued the same keys as a set.
	queue  []Key
	queued map[Key]bool
	probe  *time.Timer
}

// NewSharedRetries gives one object in each large group a turn at this interval.
func NewSharedRetries(every time.Duration, wake func(Key)) *SharedRetries {
	return &SharedRetries{every: every, wake: wake, groups: map[RetryKey]*group{}, groupOf: map[Key]*group{}}
}

// MustWait reports whether it is not the key's turn. Other credentials always deserve a try.
func (r *SharedRetries) MustWait(key Key, connection *cloud.Connection) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.groupOf[key]
	return in != nil && in.queued[key] && in.retryKey.Connection == connection
}

// Blocked records a failed try, and reports whether the key will be woken for its next one.
func (r *SharedRetries) Blocked(key Key, retryKey RetryKey) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.groupOf[key]; in == nil || in.retryKey != retryKey {
		r.leave(key)
		if r.groups[retryKey] == nil {
			r.groups[retryKey] = &group{retryKey: retryKey, queued: map[Key]bool{}}
		}
		r.groupOf[key] = r.groups[retryKey]
		r.groupOf[key].size++
	}
	in := r.groupOf[key]
	if in.size <= smallGroup {
		return false
	}
	if !in.queued[key] {
		in.queued[key] = true
		in.queue = append(in.queue, key)
	}
	r.scheduleProbe(in)
	return true
}

// Leave records that the key waits no more, and lets others follow.
func (r *SharedRetries) Leave(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave(key)
}

// GiveTurn lets the key try when it is next reconciled.
func (r *SharedRetries) GiveTurn(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.groupOf[key]; in != nil {
		in.dequeue(key)
	}
}

func (in *group) dequeue(key Key) {
	if in.queued[key] {
		delete(in.queued, key)
		in.queue = slices.DeleteFunc(in.queue, func(k Key) bool { return k == key })
	}
}

func (r *SharedRetries) leave(key Key) {
	in := r.groupOf[key]
	if in == nil {
		return
	}
	delete(r.groupOf, key)
	in.dequeue(key)
	if in.size--; in.size == 0 {
		delete(r.groups, in.retryKey)
	}
	r.callNext(in, followers)
}

func (r *SharedRetries) callNext(in *group, count int) {
	for ; count > 0 && len(in.queue) > 0; count-- {
		key := in.queue[0]
		in.queue = in.queue[1:]
		delete(in.queued, key)
		r.wake(key)
	}
}

func (r *SharedRetries) scheduleProbe(in *group) {
	if in.probe != nil || len(in.queue) == 0 {
		return
	}
	in.probe = time.AfterFunc(r.every, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		in.probe = nil
		r.callNext(in, 1)
		r.scheduleProbe(in)
	})
}
