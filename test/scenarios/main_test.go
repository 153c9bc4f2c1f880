package scenarios

import (
	"testing"

	"github.com/capo-candor/candor/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestCore(t *testing.T) {
	t.Parallel()
	Core(t, harness.Shared(t))
}
