package pace

import (
	"slices"
	"sync"
	"time"
)

// Lines lets objects do something one after another, in the order in which they came. An object stands in one line at most.
type Lines struct {
	wake func(Key)

	mu     sync.Mutex
	lines  map[string][]Key
	places map[Key]place
}

type place struct {
	line   string
	joined time.Time
}

// NewLines is given the function that wakes an object when it becomes the first.
func NewLines(wake func(Key)) *Lines {
	return &Lines{wake: wake, lines: map[string][]Key{}, places: map[Key]place{}}
}

// Join puts the object at the end of a line, unless it stands in one.
func (l *Lines) Join(key Key, line string, now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, stands := l.places[key]; !stands {
		l.lines[line] = append(l.lines[line], key)
		l.places[key] = place{line: line, joined: now}
	}
}

// PlaceOf returns a zero time for an object that stands in no line.
func (l *Lines) PlaceOf(key Key) (joined time.Time, isFirst bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, stands := l.places[key]
	return p.joined, stands && l.lines[p.line][0] == key
}

// Leave takes the object out of its line, if it stands in one.
func (l *Lines) Leave(key Key) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, stands := l.places[key]
	if !stands {
		return
	}
	delete(l.places, key)
	index := slices.Index(l.lines[p.line], key)
	rest := slices.Delete(l.lines[p.line], index, index+1)
	if len(rest) == 0 {
		delete(l.lines, p.line)
		return
	}
	l.lines[p.line] = rest
	if index == 0 {
		l.wake(rest[0])
	}
}
