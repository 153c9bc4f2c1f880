package memcap

import (
	"os"
	"runtime"
	"strings"
	"testing"
)

func TestAPeakAboveTheCapEndsTheProcess(t *testing.T) {
	if os.Getenv(inChild) != "" {
		watch(64, func() {
			runtime.KeepAlive(make([]byte, 100<<20))
			runtime.GC()
		})
		return
	}
	if output, err := rerun(t); err == nil || !strings.Contains(string(output), "the cap is passed") {
		t.Errorf("got %v:\n%s", err, output)
	}
}
