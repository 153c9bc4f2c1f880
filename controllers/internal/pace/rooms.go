package pace

import (
	"slices"
	"sync"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

const (
	// Up to this many objects that wait for one thing each keep their own timer.
	smallRoom = 3
	// Each object that gets past the obstacle lets this many others try.
	followers = 2
)

// Obstacle is something that several objects wait for, such as a quota or an image.
type Obstacle struct {
	Connection *cloud.Connection
	What       string
}

// Rooms lets objects that wait for the same obstacle take turns at trying it.
type Rooms struct {
	every time.Duration
	wake  func(Key)

	mu     sync.Mutex
	rooms  map[Obstacle]*room
	roomOf map[Key]*room
}

type room struct {
	obstacle Obstacle
	size     int
	// queue holds those who wait for their turn, and asleep the same keys as a set.
	queue  []Key
	asleep map[Key]bool
	probe  *time.Timer
}

// NewRooms gives one object in each crowded room a turn at this interval.
func NewRooms(every time.Duration, wake func(Key)) *Rooms {
	return &Rooms{every: every, wake: wake, rooms: map[Obstacle]*room{}, roomOf: map[Key]*room{}}
}

// MustWait reports whether it is not the key's turn. Other credentials always deserve a try.
func (r *Rooms) MustWait(key Key, connection *cloud.Connection) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.roomOf[key]
	return in != nil && in.asleep[key] && in.obstacle.Connection == connection
}

// Blocked records a failed try, and reports whether the key will be woken for its next one.
func (r *Rooms) Blocked(key Key, obstacle Obstacle) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.roomOf[key]; in == nil || in.obstacle != obstacle {
		r.leave(key)
		if r.rooms[obstacle] == nil {
			r.rooms[obstacle] = &room{obstacle: obstacle, asleep: map[Key]bool{}}
		}
		r.roomOf[key] = r.rooms[obstacle]
		r.roomOf[key].size++
	}
	in := r.roomOf[key]
	if in.size <= smallRoom {
		return false
	}
	if !in.asleep[key] {
		in.asleep[key] = true
		in.queue = append(in.queue, key)
	}
	r.scheduleProbe(in)
	return true
}

// Leave records that the key waits no more, and lets others follow.
func (r *Rooms) Leave(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.leave(key)
}

// GiveTurn lets the key try when it is next reconciled.
func (r *Rooms) GiveTurn(key Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if in := r.roomOf[key]; in != nil {
		in.rouse(key)
	}
}

func (in *room) rouse(key Key) {
	if in.asleep[key] {
		delete(in.asleep, key)
		in.queue = slices.DeleteFunc(in.queue, func(k Key) bool { return k == key })
	}
}

func (r *Rooms) leave(key Key) {
	in := r.roomOf[key]
	if in == nil {
		return
	}
	delete(r.roomOf, key)
	in.rouse(key)
	if in.size--; in.size == 0 {
		delete(r.rooms, in.obstacle)
	}
	r.callNext(in, followers)
}

func (r *Rooms) callNext(in *room, count int) {
	for ; count > 0 && len(in.queue) > 0; count-- {
		key := in.queue[0]
		in.queue = in.queue[1:]
		delete(in.asleep, key)
		r.wake(key)
	}
}

func (r *Rooms) scheduleProbe(in *room) {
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
