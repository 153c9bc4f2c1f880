package pace

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

func key(i int) Key { return Key{Name: fmt.Sprint(i)} }

func TestBackoff(t *testing.T) {
	const limit = 30 * time.Second
	var b Backoff
	quota := cause.New(api.QuotaExceededReason, "full")
	if first := b.Next(quota, limit); first <= 0 || first > time.Second {
		t.Errorf("the first delay is %s", first)
	}
	var delays []time.Duration
	for range 100 {
		delays = append(delays, b.Next(quota, limit))
	}
	if settled := delays[5:]; slices.Max(settled) > limit || slices.Min(settled) < limit*4/5 || slices.Min(settled) == slices.Max(settled) {
		t.Errorf("delays settle between %s and %s, want jitter just under the cap", slices.Min(settled), slices.Max(settled))
	}
	for why, want := range map[*cause.Cause]time.Duration{
		quota.RetryIn(time.Minute):                                    time.Minute,
		cause.New(api.NoValidHostReason, "failed"):                    0,
		cause.New(api.InstanceBuildingReason, "x").RetryIn(time.Hour): time.Hour,
		cause.New(api.DeletingReason, "going"):                        limit,
		nil:                                                           0,
	} {
		if got := b.Next(why, limit); got != want {
			t.Errorf("%v: got %s, want %s", why, got, want)
		}
	}
}

func TestAFullLaneParksAndWakesTheUrgentFirst(t *testing.T) {
	var woken []Key
	lanes := NewLanes(1, func(k Key) { woken = append(woken, k) })
	slow := Lane{"cloud", "slow"}
	leave := lanes.Enter(slow, key(0), false)
	if lanes.Enter(slow, key(1), false) != nil || lanes.Enter(slow, key(2), true) != nil || lanes.Enter(Lane{"cloud", "other"}, key(3), false) == nil {
		t.Fatal("a full lane must park its own keys, and only those")
	}
	leave()
	// The first to be woken is gone, and never enters.
	lanes.Begin(key(2))()
	if want := []Key{key(2), key(1)}; !slices.Equal(woken, want) {
		t.Errorf("woke %v, want %v", woken, want)
	}
}

func TestACloudOfManyTenantsLeavesWorkersForOthers(t *testing.T) {
	const width, tenants, each = 10, 300, 10
	var woken []Key
	lanes := NewLanes(width, func(k Key) { woken = append(woken, k) })
	laneOf := map[Key]Lane{}
	var leaves []func()
	enter := func(k Key) {
		if leave := lanes.Enter(laneOf[k], k, false); leave != nil {
			leaves = append(leaves, leave)
		}
	}
	for i := range tenants * each {
		laneOf[key(i)] = Lane{"hanging", fmt.Sprint(i / each)}
		enter(key(i))
	}
	if len(leaves) != width*WorkersPerLane/2 {
		t.Fatalf("one cloud holds %d of %d workers", len(leaves), width*WorkersPerLane)
	}

	slow := cloud.Slow(cause.Nova, time.Second)
	lanes.MarkSlow(key(0), slow)
	if own, other, locked := lanes.Slow(laneOf[key(0)]), lanes.Slow(laneOf[key(each)]), lanes.Slow(laneOf[key(tenants*each-1)]); own != slow || other != nil || locked != slow {
		t.Errorf("its own lane is told %v, one that runs %v, and one that cannot enter %v", own, other, locked)
	}

	for done := range tenants * each {
		if len(leaves) == done {
			t.Fatalf("after %d keys, the rest are parked for good", done)
		}
		leaves[done]()
		for ; len(woken) > 0; woken = woken[1:] {
			end := lanes.Begin(woken[0])
			enter(woken[0])
			end()
		}
	}
	if len(lanes.clouds) != 0 {
		t.Errorf("%d lanes are left", len(lanes.clouds["hanging"]))
	}
}
