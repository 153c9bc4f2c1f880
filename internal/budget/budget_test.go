package budget

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestAnAnswerWeighsTheSameHoweverItArrives(t *testing.T) {
	const answer = `{"a": [1, {"b": "\\", "c": "\"{[,:"}]}`
	const want = int64(len(answer)*perByte + 2*perObject + 3*perField + 2*perEntry)
	ctx, claim := New().NewTenant().Begin(t.Context())
	defer claim.End()
	if _, err := claim.Read(ctx, iotest.OneByteReader(strings.NewReader(answer))); err != nil || claim.Size() != want {
		t.Errorf("byte by byte it weighs %d, want %d: %v", claim.Size(), want, err)
	}
	if got := new(scale).add([]byte(answer)); got != want {
		t.Errorf("at once it weighs %d, want %d", got, want)
	}
}

// hold keeps so much until it must give way.
func hold(t *testing.T, tenant *Tenant, size int64) context.Context {
	ctx, claim := tenant.Begin(t.Context())
	if err := claim.grow(ctx, size); err != nil {
		t.Fatal(err)
	}
	context.AfterFunc(ctx, claim.End)
	return ctx
}

func TestWhoHasHeldTheMostForLongestGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New()
		greedy := b.NewTenant()
		oldest := hold(t, greedy, largest)
		time.Sleep(time.Minute)
		newer := hold(t, b.NewTenant(), largest)

		start := time.Now()
		hold(t, greedy, small)
		if time.Since(start) > 0 {
			t.Error("a small answer waited")
		}
		hold(t, b.NewTenant(), largest)

		if took := time.Since(start); took != patience || !errors.Is(context.Cause(oldest), errCrowded) || newer.Err() != nil {
			t.Errorf("after %s the oldest claim has the error %v, and the newer %v", took, context.Cause(oldest), newer.Err())
		}
	})
}

func TestATenantsLargeAnswersTakeTurnsUntilEachIsDecoded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenant, start := New().NewTenant(), time.Now()
		for range 3 {
			ctx, claim := tenant.Begin(t.Context())
			if err := claim.grow(ctx, decodedPerSecond); err != nil {
				t.Fatal(err)
			}
			claim.HandOver()
		}
		if took := time.Since(start); took != 2*time.Second {
			t.Errorf("the third began after %s", took)
		}
	})
}
