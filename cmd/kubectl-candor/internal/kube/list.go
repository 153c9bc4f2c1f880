package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	pageSize    = 500
	pageTimeout = time.Minute
)

// EachPage lists a page at a time, and visits its objects without their managedFields. empty gives the kind, and is not changed.
// It returns the version of the whole list.
func EachPage(ctx context.Context, reader client.Reader, empty client.ObjectList, visit func([]runtime.Object) error, options ...client.ListOption) (string, error) {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		patience, cancel := context.WithTimeout(ctx, pageTimeout)
		err := reader.List(patience, page, append([]client.ListOption{client.Limit(pageSize), client.Continue(next)}, options...)...)
		cancel()
		if err != nil {
			return "", err
		}
		objects, err := meta.ExtractList(page)
		if err != nil {
			return "", err
		}
		for _, object := range objects {
			object.(client.Object).SetManagedFields(nil)
		}
		if err := visit(objects); err != nil {
			return "", err
		}
		if next = page.GetContinue(); next == "" {
			return page.GetResourceVersion(), nil
		}
	}
}

// List fills an empty list page by page, and tells each page's length.
func List(ctx context.Context, reader client.Reader, list client.ObjectList, read func(count int), options ...client.ListOption) error {
	var all []runtime.Object
	version, err := EachPage(ctx, reader, list, func(page []runtime.Object) error {
		read(len(page))
		all = append(all, page...)
		return nil
	}, options...)
	if err != nil {
		return err
	}
	list.SetResourceVersion(version)
	return meta.SetList(list, all)
}
