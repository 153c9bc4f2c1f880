package lives

import (
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/world"
)

// witness sees every write to the management clusters, so a state that lasted a moment counts.
type witness struct {
	mu sync.Mutex
	// lapses has what a cluster or machine said when it stopped being Ready, by its label.
	lapses map[string]string
	// leftBehind has the messages of all LeftBehind Warnings.
	leftBehind string
	// claims are those that InSync has begun to make.
	claims []claim
}

func newWitness() *witness { return &witness{lapses: map[string]string{}} }

// observer returns the observer for one management cluster.
func (w *witness) observer() func(client.Object, bool) {
	wasReady, claimed := map[string]bool{}, map[string][]string{}
	return func(object client.Object, _ bool) {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch object := object.(type) {
		case *corev1.Event:
			if object.Reason == api.LeftBehindEvent {
				w.leftBehind += object.Message + "\n"
			}
		case *infrav1.OpenStackCluster, *infrav1.OpenStackMachine:
			label, ready := objectLabel(object), conditions.IsTrue(object.(conditions.Getter), api.ReadyCondition)
			if wasReady[label] && !ready && object.GetDeletionTimestamp() == nil {
				w.lapses[label] = verdict(object.(conditions.Getter))
			}
			wasReady[label] = ready

			texts := world.ClaimsOf(object.(conditions.Getter))
			for _, text := range texts {
				if !slices.Contains(claimed[label], text) {
					w.claims = append(w.claims, claim{object.GetName(), text})
				}
			}
			claimed[label] = texts
		}
	}
}

// testify gives the view the lapses and claims since it was last called, and all Warnings.
func (w *witness) testify(v *view) {
	w.mu.Lock()
	defer w.mu.Unlock()
	v.lapses, v.claims, v.leftBehind = w.lapses, w.claims, w.leftBehind
	w.lapses, w.claims = map[string]string{}, nil
}

// verdict tells the conditions that are not True.
func verdict(object conditions.Getter) (text string) {
	for _, c := range object.GetConditions() {
		if c.Status != corev1.ConditionTrue && c.Type != api.PausedCondition {
			text += fmt.Sprintf("%s=%s %s %.300q; ", c.Type, c.Status, c.Reason, c.Message)
		}
	}
	return text
}
