package bed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// Stock returns the manager of upstream CAPO.
func (b *Builder) Stock(ctx context.Context) (string, error) {
	return b.Manager(ctx, b.toolsDir(), CAPOModule, "", "stock")
}

// CAPI returns the core manager of Cluster API.
func (b *Builder) CAPI(ctx context.Context) (string, error) {
	return b.Manager(ctx, b.toolsDir(), CAPIModule, "", "capi")
}

// ORC returns the manager of the OpenStack Resource Controller.
func (b *Builder) ORC(ctx context.Context) (string, error) {
	return b.Tool(ctx, b.toolsDir(), ORCModule+"/cmd/manager", "orc")
}

// Clusterctl returns clusterctl.
func (b *Builder) Clusterctl(ctx context.Context) (string, error) {
	return b.Tool(ctx, b.toolsDir(), CAPIModule+"/cmd/clusterctl", "clusterctl")
}

// Tool builds a main package that the go.mod in dir requires, into bin/bed/name.
func (b *Builder) Tool(ctx context.Context, dir, pkg, name string) (string, error) {
	return b.buildOnce(dir, pkg, name, func(output string) error {
		_, err := run(goBuild(ctx, dir, pkg, output))
		return err
	})
}

// Manager is Tool for a controller manager whose main.go lies in subdir of its module, or at its root for "".
// CAPO's and CAPI's serve webhooks on every interface and have no flag against it, so the build adds --webhook-host.
func (b *Builder) Manager(ctx context.Context, dir, module, subdir, name string) (string, error) {
	pkg := path.Join(module, subdir)
	return b.buildOnce(dir, pkg+hostFlagSource, name, func(output string) (err error) {
		source, err := b.SourceIn(ctx, dir, module)
		if err != nil {
			return err
		}
		work, err := os.MkdirTemp("", "candor-build-")
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, os.RemoveAll(work)) }()

		patched := filepath.Join(work, "source")
		if err := addHostFlag(source, patched, subdir); err != nil {
			return fmt.Errorf("preparing %s: %w", module, err)
		}
		for _, file := range []string{"go.mod", "go.sum"} {
			content, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				return err
			}
			if file == "go.mod" {
				content = fmt.Appendf(content, "\nreplace %s => ./source\n", module)
			}
			if err := os.WriteFile(filepath.Join(work, file), content, 0o600); err != nil {
				return err
			}
		}
		_, err = run(goBuild(ctx, work, pkg, output))
		return err
	})
}

const hostFlagSource = `package main

import "github.com/spf13/pflag"

var webhookHost = pflag.String("webhook-host", "", "The address that the webhook server binds to.")
`

// addHostFlag mirrors a module in symbolic links, but for a main.go that sets the webhook server's host.
func addHostFlag(source, target, subdir string) error {
	if subdir != "" {
		first, rest, _ := strings.Cut(subdir, "/")
		if err := mirror(source, target, first); err != nil {
			return err
		}
		return addHostFlag(filepath.Join(source, first), filepath.Join(target, first), rest)
	}
	const options = "webhook.Options{"
	main, err := os.ReadFile(filepath.Join(source, "main.go"))
	if err != nil {
		return err
	}
	if count := bytes.Count(main, []byte(options)); count != 1 {
		return fmt.Errorf("main.go holds %q %d times, not once", options, count)
	}
	main = bytes.Replace(main, []byte(options), []byte(options+"Host: *webhookHost,"), 1)
	return errors.Join(mirror(source, target, "main.go"),
		os.WriteFile(filepath.Join(target, "main.go"), main, 0o600),
		os.WriteFile(filepath.Join(target, "webhook_host.go"), []byte(hostFlagSource), 0o600))
}

// mirror makes a directory of symbolic links to the entries of source, but for one.
func mirror(source, target, except string) error {
	entries, err := os.ReadDir(source)
	if err != nil {
		return err
	}
	if err := os.Mkdir(target, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Name() != except {
			err = errors.Join(err, os.Symlink(filepath.Join(source, entry.Name()), filepath.Join(target, entry.Name())))
		}
	}
	return err
}

// buildOnce builds unless the recipe, the go.mod in dir and the Go version are those of the last build.
func (b *Builder) buildOnce(dir, recipe, name string, build func(output string) error) (string, error) {
	output := filepath.Join(b.Root, "bin/bed", name)
	requirements, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	if err != nil {
		return "", err
	}
	stamp := fmt.Appendf(nil, "%x\n", sha256.Sum256(slices.Concat(requirements, []byte(recipe), []byte(runtime.Version()))))
	stampFile := filepath.Join(filepath.Dir(output), "."+name+".stamp")
	current := func() bool {
		_, missing := os.Stat(output)
		previous, err := os.ReadFile(stampFile)
		return missing == nil && err == nil && bytes.Equal(previous, stamp)
	}
	if current() {
		return output, nil
	}
	return output, b.locked("Building "+name, func() error {
		if current() {
			return nil
		}
		if err := build(output); err != nil {
			return err
		}
		return os.WriteFile(stampFile, stamp, 0o644)
	})
}

func (b *Builder) toolsDir() string { return filepath.Join(b.Root, "hack/tools") }
