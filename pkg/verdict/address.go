package verdict

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
)

// Address is a floating IP that a machine has claimed from a pool, and not got.
type Address struct {
	Pool *corev1.TypedLocalObjectReference
	// Words are the claim's, if it has any, and PoolTrouble is the pool's cause, if it has one.
	Words       string
	PoolTrouble *cause.Cause
	// Left is how much of OverdueAfter remains.
	Left, OverdueAfter time.Duration
}

// Cause is an ordinary wait until the pool fails, or the time is up.
func (a Address) Cause() *cause.Cause {
	words := cmp.Or(a.Words, "it has given none so far; it may be empty or missing")
	if a.PoolTrouble.IsWait() {
		words = a.PoolTrouble.Text()
	} else if a.PoolTrouble != nil {
		return cause.New(api.FloatingIPErrorReason, "%s %q can give no address: %s", a.Pool.Kind, a.Pool.Name, a.PoolTrouble.Text())
	}
	if a.Left <= 0 {
		return cause.New(api.FloatingIPErrorReason, "The floating IP from %s %q is overdue after %s: %s", a.Pool.Kind, a.Pool.Name, a.OverdueAfter, words)
	}
	return cause.New(api.WaitingForIPAMProviderReason, "Waiting for a floating IP from %s %q: %s", a.Pool.Kind, a.Pool.Name, words).RetryIn(a.Left)
}

// AddressNotFound is for a field that names a floating IP. Only an administrator may ask Neutron for a given one.
func AddressNotFound(address, field string) *cause.Cause {
	return cause.New(api.FloatingIPNotFoundReason, "The project has no floating IP %s, which %s names", address, field)
}
