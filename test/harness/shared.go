package harness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/capo-candor/candor/test/bed"
)

// shared is the bed of this test binary, started by the first test that needs it.
var shared struct {
	once sync.Once
	env  *Env
	err  error
}

// Main is the body of a TestMain. It stops the shared bed after the tests.
func Main(m *testing.M) {
	// Scenarios mostly wait, so many more than the cores can run at once. A -parallel on the command line wins.
	parallel := 16
	if onRealCloud() {
		parallel = 3
	}
	if err := flag.Set("test.parallel", strconv.Itoa(parallel)); err != nil {
		panic(err)
	}
	code := m.Run()
	if shared.env != nil {
		if err := shared.env.Bed.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// Shared returns the bed of this test binary.
func Shared(t *testing.T) *Env {
	t.Helper()
	shared.once.Do(func() {
		shared.env, shared.err = Start(context.Background(), bed.Options{LogDir: os.Getenv(LogsVariable)})
	})
	if shared.err != nil {
		t.Fatalf("starting the shared bed: %v", shared.err)
	}
	return shared.env
}

// New starts a scenario on the shared bed, in parallel with the others.
func New(t *testing.T, options ...Option) *Scenario {
	t.Helper()
	t.Parallel()
	return Shared(t).New(t, options...)
}

// Serial starts a scenario that has the shared bed to itself, and so may kill the manager, cut its API server or
// change its flags. The manager gets the extra flags, and is put back afterwards. Call it from a top-level test.
func Serial(t *testing.T, flags []string, options ...Option) *Scenario {
	t.Helper()
	env := Shared(t)
	provider := env.Bed.Provider
	usual, pid := provider.Launch(), provider.PID()
	t.Cleanup(func() {
		env.Bed.RestoreAPI()
		if provider.PID() != pid {
			if err := env.StartManager(context.Background(), usual, nil); err != nil {
				t.Error(err)
			}
		}
	})
	if len(flags) > 0 {
		if err := env.restartManager(t.Context(), flags); err != nil {
			t.Fatal(err)
		}
	}
	return env.New(t, options...)
}

// RestartManager restarts the provider with more flags. The scenario must be Serial, or on a bed of its own.
func (s *Scenario) RestartManager(flags ...string) {
	s.T.Helper()
	s.Must(s.Env.restartManager(s.Ctx, flags))
}

func (e *Env) restartManager(ctx context.Context, flags []string) error {
	return e.StartManager(ctx, e.Bed.Provider.Launch(), flags)
}

// StartManager restarts the provider with more flags. Where the plugin is tested, that gets those that it has, and stock none.
func (e *Env) StartManager(ctx context.Context, launch bed.Launch, flags []string) error {
	if asksPlugin() {
		e.pluginFlags = slices.DeleteFunc(slices.Clone(flags), func(flag string) bool { return !strings.Contains(flag, "-overdue-after=") })
	} else {
		launch.Args = slices.Concat(launch.Args, flags)
	}
	return e.Bed.Provider.Start(ctx, launch)
}

// ownBeds bounds the beds beside the shared one, each of which takes about 1 GB and much processor time to start.
var ownBeds = make(chan struct{}, 2)

// OwnBed starts a bed for one test, which runs in parallel with the others.
func OwnBed(t *testing.T, opts bed.Options) *Env {
	t.Helper()
	t.Parallel()
	ownBeds <- struct{}{}
	t.Cleanup(func() { <-ownBeds })
	env, err := Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := env.Bed.Stop(); err != nil {
			t.Error(err)
		}
	})
	return env
}
