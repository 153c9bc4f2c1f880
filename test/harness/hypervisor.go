package harness

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/simulator"
)

// HypervisorVariable names the directory whose files steer a test cloud's fake hypervisor:
// console/SERVER is a console log, fail-once/SERVER the fault of one build, and fail-zone/ZONE that of all in a zone.
const HypervisorVariable = "CANDOR_TEST_HYPERVISOR"

// Hypervisor skips the scenario on a real cloud whose hypervisor cannot be steered.
func Hypervisor() Option {
	if os.Getenv(HypervisorVariable) == "" {
		return SimulatorOnly(HypervisorVariable + " is not set")
	}
	return func(*setup) {}
}

// Unique returns a name that no other scenario uses, as the hypervisor's files and the bed's Nodes need.
func (s *Scenario) Unique(name string) string { return name + "-" + s.Namespace[len(s.Namespace)-5:] }

func (s *Scenario) steer(folder, name, content string) (remove func()) {
	s.T.Helper()
	path := filepath.Join(os.Getenv(HypervisorVariable), folder, name)
	s.Must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
	remove = func() {
		if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
			s.Must(err)
		}
	}
	s.T.Cleanup(remove)
	return remove
}

// SetConsole sets a server's console log.
func (s *Scenario) SetConsole(server, log string) {
	s.T.Helper()
	if s.Env.Cloud.Real() {
		s.steer("console", server, log)
	} else {
		s.Simulated().SetConsole(server, log)
	}
}

// FailBuilds fails at least the next build of a server, and none after mend.
func (s *Scenario) FailBuilds(server, fault string) (mend func()) {
	return s.failBuilds("fail-once", server, fault)
}

// FailZone fails the scenario's builds in a zone until mend. On a real cloud it fails those of other scenarios too.
func (s *Scenario) FailZone(zone, fault string) (mend func()) {
	return s.failBuilds("fail-zone", zone, fault)
}

func (s *Scenario) failBuilds(folder, name, fault string) (mend func()) {
	s.T.Helper()
	if s.Env.Cloud.Real() {
		return s.steer(folder, name, fault)
	}
	s.Simulated().Configure(func(settings *simulator.Settings) { settings.BuildFault = fault })
	return func() { s.Simulated().Configure(func(settings *simulator.Settings) { settings.BuildFault = "" }) }
}

// HoldServerCreates has the next so many reach Nova together, so that they race however busy this machine is.
func (s *Scenario) HoldServerCreates(count int) {
	if !s.Env.Cloud.Real() {
		s.Simulated().Configure(func(settings *simulator.Settings) { settings.ScheduleTime = settings.BuildTime })
	}
	var arrived atomic.Int64
	all := make(chan struct{})
	s.Proxy.Add(faults.Rule{Service: faults.Compute, Method: http.MethodPost, Path: "/servers$", Times: count,
		Do: func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
			if arrived.Add(1) == int64(count) {
				close(all)
			}
			select {
			case <-all:
				return forward(ctx)
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}})
}
