package bed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The modules whose managers and manifests the bed uses.
const (
	CAPOModule = "sigs.k8s.io/cluster-api-provider-openstack"
	CAPIModule = "sigs.k8s.io/cluster-api"
	ORCModule  = "github.com/k-orc/openstack-resource-controller/v2"
)

const rootModule = "github.com/capo-candor/candor"

// Builder fetches and builds programs into the repository's bin directory. Several processes may use one each at once.
type Builder struct {
	// Root is the directory of the repository.
	Root string

	progressMu sync.Mutex
	progress   io.Writer
}

// NewBuilder finds the repository above the working directory. Progress may be nil.
func NewBuilder(progress io.Writer) (*Builder, error) {
	start, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	if progress == nil {
		progress = io.Discard
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		content, err := os.ReadFile(filepath.Join(dir, "go.mod"))
		if err == nil && slices.Contains(strings.Fields(string(content)), rootModule) && !strings.Contains(string(content), rootModule+"/") {
			return &Builder{Root: dir, progress: progress}, nil
		}
	}
	return nil, fmt.Errorf("%s is not inside a checkout of %s", start, rootModule)
}

// Kubernetes returns the directory that holds kube-apiserver, etcd and kubectl.
func (b *Builder) Kubernetes(ctx context.Context) (dir string, err error) {
	err = b.locked("Finding kube-apiserver and etcd", func() error {
		dir, err = run(exec.CommandContext(ctx, filepath.Join(b.Root, "hack/kubernetes.sh")))
		return err
	})
	return dir, err
}

// Candor returns the manager built from the working tree, with the race detector if this program has it.
func (b *Builder) Candor(ctx context.Context) (string, error) {
	if raceEnabled {
		return b.buildOwn(ctx, ".", "bed/candor-race", "-race")
	}
	return b.buildOwn(ctx, ".", "bed/candor")
}

// Plugin returns the kubectl plugin built from the working tree.
func (b *Builder) Plugin(ctx context.Context) (string, error) {
	return b.buildOwn(ctx, "./cmd/kubectl-candor", "bed/kubectl-candor")
}

// buildOwn leaves it to the go command to link only when a source has changed.
func (b *Builder) buildOwn(ctx context.Context, pkg, name string, flags ...string) (string, error) {
	output := filepath.Join(b.Root, "bin", name)
	if err := b.touchSources(); err != nil {
		return "", err
	}
	return output, b.locked("Building "+filepath.Base(name), func() error {
		_, err := run(goBuild(ctx, b.Root, pkg, output, flags...))
		return err
	})
}

// touchSources looks at every product source file. The go command then knows that a cached test result depends on
// them, which it cannot tell from the test's imports.
func (b *Builder) touchSources() error {
	return filepath.WalkDir(b.Root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && filepath.Dir(path) == b.Root && slices.Contains([]string{".git", "bin", "out", "docs", "test"}, entry.Name()) {
			return filepath.SkipDir
		}
		if filepath.Ext(path) == ".go" || entry.Name() == "go.mod" {
			_, _ = os.Stat(path) // Only the call counts.
		}
		return nil
	})
}

// Source returns the directory of a module that hack/tools requires.
func (b *Builder) Source(ctx context.Context, module string) (string, error) {
	return b.SourceIn(ctx, b.toolsDir(), module)
}

// SourceIn returns the directory of a module at the version that the go.mod in dir requires.
func (b *Builder) SourceIn(ctx context.Context, dir, module string) (string, error) {
	output, err := run(goCommand(ctx, dir, "mod", "download", "-json", module))
	if err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	var downloaded struct{ Dir string }
	if err := json.Unmarshal([]byte(output), &downloaded); err != nil {
		return "", fmt.Errorf("locating %s: %w", module, err)
	}
	return downloaded.Dir, nil
}

// locked runs a step while no other Builder, in any process, runs a step of the same title.
func (b *Builder) locked(title string, work func() error) error {
	dir := filepath.Join(b.Root, "bin/bed")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	lock, err := os.OpenFile(filepath.Join(dir, "."+strings.ReplaceAll(title, " ", "-")+".lock"), os.O_CREATE|os.O_RDWR, 0o644)
	if err != nil {
		return err
	}
	return errors.Join(b.step(title, func() error {
		if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
			return fmt.Errorf("locking %s: %w", lock.Name(), err)
		}
		return work()
	}), lock.Close())
}

// step announces some work, and repeats itself while that lasts.
func (b *Builder) step(title string, work func() error) error {
	b.say(title)
	result := make(chan error, 1)
	go func() { result <- work() }()
	start := time.Now()
	for {
		select {
		case err := <-result:
			return err
		case <-time.After(15 * time.Second):
			b.say(fmt.Sprintf("%s (%s so far)", title, time.Since(start).Round(time.Second)))
		}
	}
}

func (b *Builder) say(line string) {
	b.progressMu.Lock()
	defer b.progressMu.Unlock()
	_, _ = fmt.Fprintln(b.progress, "  "+line) // Progress is a courtesy.
}

// goBuild leaves out what would relink a binary after every commit, and the debug information that slows linking.
func goBuild(ctx context.Context, dir, pkg, output string, flags ...string) *exec.Cmd {
	args := slices.Concat([]string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", output}, flags, []string{pkg})
	cmd := goCommand(ctx, dir, args...)
	if slices.Contains(flags, "-race") {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	return cmd
}

func goCommand(ctx context.Context, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off")
	return cmd
}

func run(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, stderr.Bytes())
	}
	return strings.TrimSpace(string(stdout)), err
}
