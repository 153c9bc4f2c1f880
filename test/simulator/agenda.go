package simulator

import (
	"cmp"
	"slices"
	"time"
)

// task is work that a real cloud would do in the background.
type task struct {
	at     time.Time
	serial int
	do     func()
}

// agenda holds tasks in the order in which they come due.
type agenda []task

func (a *agenda) add(t task) {
	i, _ := slices.BinarySearchFunc(*a, t, func(x, y task) int {
		return cmp.Or(x.at.Compare(y.at), cmp.Compare(x.serial, y.serial))
	})
	*a = slices.Insert(*a, i, t)
}

// due removes and returns the first task, if its time has come.
func (a *agenda) due(now time.Time) (task, bool) {
	if len(*a) == 0 || (*a)[0].at.After(now) {
		return task{}, false
	}
	first := (*a)[0]
	*a = (*a)[1:]
	return first, true
}
