package pace

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func mustWait(turns *Turns, k Key) bool {
	_, waiting := turns.GroupOf(k)
	return waiting
}

func TestOneTriesAtATimeAndTheRestFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const machines = 500
		woken := make(chan Key, machines)
		turns := NewTurns(func(k Key) { woken <- k })
		quota := Group{AllUpTo: 3, Every: 10 * time.Second, Followers: 2}
		for i := range machines {
			turns.Join(key(i), quota)
			turns.Failed(key(i))
			if waits := mustWait(turns, key(i)); waits != (i >= quota.AllUpTo) {
				t.Fatalf("machine %d: waits is %t", i, waits)
			}
		}
		for i := range quota.AllUpTo {
			turns.Failed(key(i))
		}

		start := time.Now()
		for range 6 {
			turns.Failed(<-woken)
		}
		if took := time.Since(start); took != time.Minute {
			t.Errorf("six tries took %s", took)
		}
		for range machines {
			k := <-woken
			if mustWait(turns, k) {
				t.Fatalf("%v was woken and must wait", k)
			}
			turns.Succeeded(k, time.Now())
		}
		if took := time.Since(start); took != 70*time.Second || len(turns.groups) != 0 {
			t.Errorf("all were through after %s, with %d groups left", took, len(turns.groups))
		}
	})
}

func TestSeatsStayWithTheSameMembers(t *testing.T) {
	var woken []Key
	turns := NewTurns(func(k Key) { woken = append(woken, k) })
	capacity := Group{Seats: 2, Followers: 3}
	expectTrying := func(when string, want ...int) {
		t.Helper()
		var trying []int
		for i := range 10 {
			if group, waiting := turns.GroupOf(key(i)); group == capacity && !waiting {
				trying = append(trying, i)
			}
		}
		if !slices.Equal(trying, want) {
			t.Errorf("%s: %v have a turn, not %v", when, trying, want)
		}
	}
	for i := range 10 {
		turns.Join(key(i), capacity)
	}

	turns.Failed(key(0))
	expectTrying("after a failure", 0, 1)
	turns.Leave(key(0))
	expectTrying("after one has left", 1, 2)
	woken = nil
	turns.Succeeded(key(1), time.Unix(1, 0))
	expectTrying("after a success", 2, 3, 4, 5)
	if !slices.Equal(woken, []Key{key(2), key(3), key(4), key(5)}) || turns.Join(key(2), capacity) != time.Unix(1, 0) {
		t.Errorf("a success must reach the one that is pausing too, and woke %v", woken)
	}
	for _, i := range []int{2, 3, 4, 5} {
		turns.Failed(key(i))
	}
	expectTrying("after those have failed", 4, 5)
	turns.Grant(key(9))
	expectTrying("after a grant", 4, 5, 9)
}
