// Package bed runs a Cluster API management plane on loopback: a real kube-apiserver and etcd, CAPI's core manager,
// ORC's manager and a provider manager, each a child process with a log file. It fetches and builds what it lacks.
package bed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// Presence says how much of a component Start sets up.
type Presence int

const (
	// Running installs the component's CRDs and webhooks, and starts its manager.
	Running Presence = iota
	// CRDsOnly installs the CRDs, without webhooks or a manager.
	CRDsOnly
	// Absent installs nothing.
	Absent
)

// Options configures a Bed. The zero value runs everything, with Candor as the provider.
type Options struct {
	CAPI, ORC, Provider Presence
	// ProviderLaunch and CAPILaunch choose another binary, or add arguments.
	ProviderLaunch, CAPILaunch Launch
	// CAPISource is the directory of a cluster-api module, for the CRDs and webhooks of another version.
	CAPISource string
	// LogDir receives the log files and outlives the bed. Without it they go when the bed stops.
	LogDir string
	// Progress, if set, is told what the bed is fetching, building and starting.
	Progress io.Writer
}

// Bare returns the options for an API server with nothing installed.
func Bare() Options {
	return Options{CAPI: Absent, ORC: Absent, Provider: Absent}
}

// Bed is a running management plane.
type Bed struct {
	// Config, Client and the file Kubeconfig give an administrator's access. Client has no cache.
	Config     *rest.Config
	Client     client.WithWatch
	Kubeconfig string
	// Kubectl is the path of a kubectl that matches the API server.
	Kubectl string
	// LogDir holds one log file for each process.
	LogDir string
	// The managers are never nil: one that Options left out can be started later.
	Provider, CAPI, ORC *Manager
	// Builder gives the paths of binaries, building them if need be.
	Builder *Builder

	env      *envtest.Environment
	webhooks envtest.WebhookInstallOptions
	reaper   *reaper
	closers  []func() error
	stopOnce sync.Once
	stopErr  error
}

// Start brings up a bed. The context bounds the start only; the bed runs until Stop or the end of this process.
func Start(ctx context.Context, opts Options) (*Bed, error) {
	builder, err := NewBuilder(opts.Progress)
	if err != nil {
		return nil, err
	}
	b := &Bed{Builder: builder, LogDir: opts.LogDir}
	if err := b.start(ctx, opts); err != nil {
		return nil, errors.Join(err, b.Stop())
	}
	return b, nil
}

func (b *Bed) start(ctx context.Context, opts Options) (err error) {
	if b.reaper, err = startReaper(); err != nil {
		return err
	}
	b.onStop(b.reaper.close)
	if b.LogDir == "" {
		b.LogDir = filepath.Join(b.reaper.dir, "logs")
	}
	if err := os.MkdirAll(b.LogDir, 0o755); err != nil {
		return err
	}
	if err := b.startAPIServer(ctx); err != nil {
		return err
	}
	if err := b.prepareManagers(); err != nil {
		return err
	}
	if err := b.install(ctx, opts); err != nil {
		return err
	}
	if err := b.startGarbageCollector(); err != nil {
		return err
	}

	group, ctx := errgroup.WithContext(ctx)
	start := func(presence Presence, m *Manager, launch Launch) {
		if presence == Running {
			group.Go(func() error { return m.Start(ctx, launch) })
		}
	}
	start(opts.CAPI, b.CAPI, opts.CAPILaunch)
	start(opts.ORC, b.ORC, Launch{})
	start(opts.Provider, b.Provider, opts.ProviderLaunch)
	return group.Wait()
}

// Stop ends every process and removes the bed's files. It also reports a manager that had exited by itself.
func (b *Bed) Stop() error {
	b.stopOnce.Do(func() {
		for i := len(b.closers) - 1; i >= 0; i-- {
			b.stopErr = errors.Join(b.stopErr, b.closers[i]())
		}
	})
	return b.stopErr
}

// CutAPI takes the API server away from all managers until RestoreAPI. The bed's own Client keeps working.
func (b *Bed) CutAPI() {
	for _, m := range []*Manager{b.Provider, b.CAPI, b.ORC} {
		m.CutAPI()
	}
}

// RestoreAPI undoes CutAPI.
func (b *Bed) RestoreAPI() {
	for _, m := range []*Manager{b.Provider, b.CAPI, b.ORC} {
		m.RestoreAPI()
	}
}

func (b *Bed) onStop(closer func() error) {
	b.closers = append(b.closers, closer)
}

func (b *Bed) openLog(name string) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(b.LogDir, name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", name, err)
	}
	return file, nil
}
