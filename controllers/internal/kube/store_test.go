package kube

import (
	"context"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

var key = client.ObjectKey{Namespace: "default", Name: "object"}

// lagging is an API with one object, and a cache that changes only in catchUp.
type lagging struct {
	*testing.T
	Store
	api        client.WithWatch
	cached     *corev1.ConfigMap
	liveReads  int
	loseAnswer bool
}

func newLagging(t *testing.T, meta metav1.ObjectMeta) *lagging {
	meta.Namespace, meta.Name = key.Namespace, key.Name
	l := &lagging{T: t, api: fake.NewClientBuilder().WithObjects(&corev1.ConfigMap{ObjectMeta: meta}).Build()}
	l.Client = interceptor.NewClient(l.api, interceptor.Funcs{
		Get: func(_ context.Context, _ client.WithWatch, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			l.cached.DeepCopyInto(into.(*corev1.ConfigMap))
			return nil
		},
		Patch: func(ctx context.Context, api client.WithWatch, object client.Object, patch client.Patch, _ ...client.PatchOption) error {
			if err := api.Patch(ctx, object, patch); err != nil || !l.loseAnswer {
				return err
			}
			return errors.New("connection reset")
		},
	})
	l.Live = interceptor.NewClient(l.api, interceptor.Funcs{
		Get: func(ctx context.Context, api client.WithWatch, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
			l.liveReads++
			return api.Get(ctx, key, into)
		},
	})
	l.catchUp()
	return l
}

func (l *lagging) catchUp() {
	l.cached = &corev1.ConfigMap{}
	if err := l.api.Get(l.Context(), key, l.cached); err != nil {
		l.Fatal(err)
	}
}

func (l *lagging) read() *corev1.ConfigMap {
	object := &corev1.ConfigMap{}
	if err := l.Get(l.Context(), key, object); err != nil {
		l.Fatal(err)
	}
	return object
}

func (l *lagging) set(object *corev1.ConfigMap, value string) error {
	return l.Patch(l.Context(), object, func() { object.Data = map[string]string{"value": value} })
}

func TestStoreReadsPastACacheThatLacksItsWrite(t *testing.T) {
	for name, loseAnswer := range map[string]bool{"answered": false, "answer lost": true} {
		t.Run(name, func(t *testing.T) {
			l := newLagging(t, metav1.ObjectMeta{})
			l.loseAnswer = loseAnswer
			if err := l.set(l.read(), "new"); (err != nil) != loseAnswer {
				t.Fatalf("the write gave %v", err)
			}
			if got := l.read().Data["value"]; got != "new" {
				t.Errorf("read %q after the write", got)
			}

			l.catchUp()
			l.read()
			if l.liveReads != 1 {
				t.Errorf("%d reads went past the cache, and one had to", l.liveReads)
			}
		})
	}
}

func TestStoreNeverOverwritesANewerVersion(t *testing.T) {
	l := newLagging(t, metav1.ObjectMeta{})
	theirs := l.cached.DeepCopy()
	theirs.Data = map[string]string{"value": "theirs"}
	if err := l.api.Update(t.Context(), theirs); err != nil {
		t.Fatal(err)
	}

	if err := l.set(l.read(), "ours"); !apierrors.IsConflict(err) {
		t.Errorf("the write gave %v, and no conflict", err)
	}
	if got := l.read().Data["value"]; got != "theirs" {
		t.Errorf("read %q after the conflict", got)
	}
}

func TestStoreDoesNotReturnWhatItHasReleased(t *testing.T) {
	l := newLagging(t, metav1.ObjectMeta{Finalizers: []string{"candor.test/hold"}, DeletionTimestamp: ptr.To(metav1.Now())})
	object := l.read()
	if err := l.Patch(t.Context(), object, func() { object.Finalizers = nil }); client.IgnoreNotFound(err) != nil {
		t.Fatal(err)
	}

	if err := l.Get(t.Context(), key, &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
		t.Errorf("the read gave %v", err)
	}
}

func TestAnAnswerOfTheCloudSurvivesAConflict(t *testing.T) {
	for name, c := range map[string]struct{ othersKey, want string }{
		"another annotation was written": {"other", "answered"},
		"the record itself was":          {"record", "theirs"},
	} {
		l := newLagging(t, metav1.ObjectMeta{Annotations: map[string]string{"record": "sent"}})
		ours, theirs := l.cached.DeepCopy(), l.cached.DeepCopy()
		Annotate(theirs, map[string]string{c.othersKey: "theirs"})
		if err := l.api.Update(t.Context(), theirs); err != nil {
			t.Fatal(err)
		}

		err := l.PatchWithRetry(t.Context(), ours, map[string]string{"record": "answered"})

		l.catchUp()
		if got := l.cached.Annotations["record"]; !apierrors.IsConflict(err) || got != c.want || ours.Annotations["record"] != "sent" {
			t.Errorf("%s: got %v, %q stored and %q in memory", name, err, got, ours.Annotations["record"])
		}
	}
}
