package harness

import (
	"context"
	"sync"

	"github.com/capo-candor/candor/test/bed"
)

// PluginPath builds kubectl-candor once.
var PluginPath = sync.OnceValues(func() (string, error) {
	builder, err := bed.NewBuilder(nil)
	if err != nil {
		return "", err
	}
	return builder.Plugin(context.Background())
})
