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
	err := c.applyClasses(ctx)
	if err == nil && len(c.Findings) > 0 {
		err = fmt.Errorf("%+v", c.Findings)
	}
	return c.objects.files, err
}
