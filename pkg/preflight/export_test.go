package preflight

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

// WithClassesApplied returns the objects that Check would look at.
func WithClassesApplied(ctx context.Context, files *manifest.Set, management client.Reader) (*manifest.Set, error) {
	c := newChecker(files, Options{Management: func() (client.Reader, error) { return management, nil }})
	if c.applyClasses(ctx); len(c.Findings) > 0 {
		return nil, fmt.Errorf("%+v", c.Findings)
	}
	return c.objects.files, nil
}

// SchemaOf returns that of a kind in v1beta1 or v1beta2.
func SchemaOf(kind string, v1beta2 bool) *manifest.Schema {
	if v1beta2 {
		return schemas()[kind][1]
	}
	return schemas()[kind][0]
}

var UncheckedFields = uncheckedFields
