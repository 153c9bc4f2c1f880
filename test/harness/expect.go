package harness

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pollInterval = 200 * time.Millisecond
	// observation spans several of the manager's polls and retries under CandorFlags.
	observation = 4 * time.Second
)

// Must ends the test on an error.
func (s *Scenario) Must(err error) {
	s.T.Helper()
	if err != nil {
		s.T.Fatalf("%v", err)
	}
}

// Eventually waits until check returns nil, and otherwise ends the test with its last error.
func (s *Scenario) Eventually(what string, check func() error) {
	s.T.Helper()
	if err := poll(s.Patience, check); err != nil {
		s.T.Fatalf("waited %s until %s: %v", s.Patience, what, err)
	}
}

// Consistently ends the test if check fails within the next few of the manager's polls and retries, or if the manager
// does not reconcile each of the objects in both halves of that time. Without objects, it takes all of the scenario's
// OpenStackMachines and OpenStackServers. It queues them with a label, which it adds and then removes.
func (s *Scenario) Consistently(what string, check func() error, objects ...client.Object) {
	s.T.Helper()
	if len(objects) == 0 {
		objects = s.machinesAndServers()
	}
	for _, patch := range []string{addWakeLabel, removeWakeLabel} {
		reconciled := s.wake(objects, patch)
		s.holdsFor(observation/2, what, check)
		s.Eventually("a reconcile shows whether "+what, func() error {
			s.T.Helper()
			// In this order, the last check follows the reconciles.
			err := reconciled()
			s.holds(what, check)
			return err
		})
	}
}

// ConsistentlyWithoutReconciles only lets the time pass. It is for a manager that cannot or must not reconcile, such
// as one that is cut off from the API server or waits for the lease.
func (s *Scenario) ConsistentlyWithoutReconciles(what string, check func() error) {
	s.T.Helper()
	s.holdsFor(observation, what, check)
}

func (s *Scenario) holdsFor(span time.Duration, what string, check func() error) {
	s.T.Helper()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(pollInterval) {
		s.holds(what, check)
	}
}

func (s *Scenario) holds(what string, check func() error) {
	s.T.Helper()
	if err := check(); err != nil {
		s.T.Fatalf("expected that %s: %v", what, err)
	}
}

// poll slows down as it waits, to leave the processor to those it waits for.
func poll(patience time.Duration, check func() error) error {
	for start := time.Now(); ; time.Sleep(min(pollInterval+time.Since(start)/20, time.Second)) {
		if err := check(); err == nil || time.Since(start) > patience {
			return err
		}
	}
}

// Differs returns an error that shows the difference, if there is one. Nil and empty are alike.
func Differs[V any](got, want V) error {
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		return fmt.Errorf("(-want +got)\n%s", diff)
	}
	return nil
}

// Equal fails the test, and goes on, if two values differ.
func Equal[V any](s *Scenario, what string, got, want V) {
	s.T.Helper()
	if err := Differs(got, want); err != nil {
		s.T.Errorf("%s: %v", what, err)
	}
}

// Only returns the one item of a list, and ends the test if there are more or fewer.
func Only[V any](s *Scenario, what string, items []V) V {
	s.T.Helper()
	if len(items) != 1 {
		s.T.Fatalf("there are %d %s, not one", len(items), what)
	}
	return items[0]
}

// Has waits until an object of CAPO has a condition. An empty reason matches any, and the message must hold every text.
func (s *Scenario) Has(object conditions.Getter, kind clusterv1beta1.ConditionType, status corev1.ConditionStatus, reason string, texts ...string) {
	s.T.Helper()
	if s.putToPlugin(object.GetName(), reason) {
		return
	}
	s.Eventually(fmt.Sprintf("%T %s has %s=%s %s %q", object, object.GetName(), kind, status, reason, texts), func() error {
		return s.matches(object, kind, func(c shown) bool { return c.status == string(status) && c.says(reason, texts) })
	})
}

// shown is a condition of either of Cluster API's two shapes.
type shown struct{ kind, status, reason, message string }

func (c shown) String() string {
	return strings.TrimSpace(fmt.Sprintf("%s=%s %s %s", c.kind, c.status, c.reason, c.message))
}

func (c shown) says(reason string, texts []string) bool {
	return (reason == "" || c.reason == reason) && containsAll(c.message, texts)
}

func show(c clusterv1beta1.Condition) shown {
	return shown{string(c.Type), string(c.Status), c.Reason, c.Message}
}

func (s *Scenario) matches(object conditions.Getter, kind clusterv1beta1.ConditionType, wanted func(shown) bool) error {
	if err := s.Get(object); err != nil {
		return err
	}
	c := conditions.Get(object, kind)
	if c == nil {
		return fmt.Errorf("%T has no %s condition", object, kind)
	}
	if !wanted(show(*c)) {
		return fmt.Errorf("%T has %s", object, show(*c))
	}
	return nil
}

func containsAll(message string, texts []string) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(message, text) })
}
