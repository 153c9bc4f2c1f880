package server

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cloud"
)

// held is what one action leaves for another, and the plan has no use for.
type held struct {
	cloud     *cloud.Connection
	leaveLane func()
	userData  []byte
	claim     *ipamv1.IPAddressClaim
}

// A performer makes one kind of action's requests. It decides nothing.
type performer func(*subject, context.Context, plan.Action) (answer any, err error)

// performers is by the action's type. Each file adds its own, with performs and answers.
var performers = map[reflect.Type]performer{}

// performs registers the method that carries out actions of type A.
func performs[A plan.Action](method func(*subject, context.Context, A) error) {
	performers[reflect.TypeFor[A]()] = func(s *subject, ctx context.Context, action plan.Action) (any, error) {
		return nil, method(s, ctx, action.(A))
	}
}

// answers is performs for a question.
func answers[Q plan.Question[T], T any](method func(*subject, context.Context, Q) (T, error)) {
	performers[reflect.TypeFor[Q]()] = func(s *subject, ctx context.Context, action plan.Action) (any, error) {
		return method(s, ctx, action.(Q))
	}
}

// carryOut adds what came of an action to the facts.
func (s *subject) carryOut(ctx context.Context, action plan.Action) {
	perform, registered := performers[reflect.TypeOf(action)]
	if !registered {
		panic(fmt.Sprintf("no method is registered for %T", action))
	}
	answer, err := perform(s, ctx, action)
	s.facts.Now = s.Clock.Now()
	s.facts.Note(action, answer, err)
}

// withMissing adds to a list those of the IDs that it lacks and that exist.
func withMissing[T any](ctx context.Context, list []T, ids []string, idOf func(T) string, get func(context.Context, string) (*T, error)) ([]T, error) {
	for _, id := range ids {
		if slices.ContainsFunc(list, func(item T) bool { return idOf(item) == id }) {
			continue
		}
		item, err := get(ctx, id)
		if err != nil {
			return list, err
		}
		if item != nil {
			list = append(list, *item)
		}
	}
	return list, nil
}

// put makes the map if need be. Most reconciles need none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
