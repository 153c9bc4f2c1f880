package harness

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Meta returns the metadata of an object in the scenario's namespace.
func (s *Scenario) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.Namespace, Name: name, Labels: maps.Clone(s.setup.labels)}
}

// Create creates objects.
func (s *Scenario) Create(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Must(s.Client.Create(s.Ctx, object))
	}
}

// Get reads the object of the same name into object.
func (s *Scenario) Get(object client.Object) error {
	return s.Client.Get(s.Ctx, client.ObjectKeyFromObject(object), object)
}

// Patch reads an object, calls edit and writes the difference. It repeats that if someone else wrote in between.
func (s *Scenario) Patch(object client.Object, edit func()) {
	s.T.Helper()
	s.patch(object, edit, func(patch client.Patch) error { return s.Client.Patch(s.Ctx, object, patch) })
}

// PatchStatus is Patch for the status.
func (s *Scenario) PatchStatus(object client.Object, edit func()) {
	s.T.Helper()
	s.patch(object, edit, func(patch client.Patch) error { return s.Client.Status().Patch(s.Ctx, object, patch) })
}

func (s *Scenario) patch(object client.Object, edit func(), write func(client.Patch) error) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%T %s is patched", object, object.GetName()), func() error {
		s.Must(s.Get(object))
		before, _ := object.DeepCopyObject().(client.Object)
		edit()
		err := write(client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
		if !apierrors.IsConflict(err) {
			s.Must(err)
		}
		return err
	})
}

// Delete asks for the deletion of objects that may be gone already.
func (s *Scenario) Delete(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Must(client.IgnoreNotFound(s.Client.Delete(s.Ctx, object)))
	}
}

// Gone waits until objects no longer exist.
func (s *Scenario) Gone(objects ...client.Object) {
	s.T.Helper()
	for _, object := range objects {
		s.Eventually(fmt.Sprintf("%T %s is gone", object, object.GetName()), func() error {
			if err := s.Get(object); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("it has finalizers %v", object.GetFinalizers())
		})
	}
}

// Events returns the Events about the objects with a name, or all of them for "", oldest first.
func (s *Scenario) Events(name string) []corev1.Event {
	var events []corev1.Event
	for _, event := range s.History().Events.Live() {
		events = append(events, *event)
	}
	return slices.DeleteFunc(events, func(e corev1.Event) bool { return name != "" && e.InvolvedObject.Name != name })
}

// HasEvent waits for an Event about an object with a name, whose message holds every text, and returns it.
func (s *Scenario) HasEvent(name, reason string, texts ...string) (found corev1.Event) {
	s.T.Helper()
	if s.putToPlugin(name, reason) {
		return found
	}
	s.Eventually(fmt.Sprintf("%s has an Event %s %q", name, reason, texts), func() error {
		events := s.Events(name)
		for _, found = range events {
			if found.Reason == reason && containsAll(found.Message, texts) {
				return nil
			}
		}
		return fmt.Errorf("none of its %d Events matches", len(events))
	})
	return found
}
