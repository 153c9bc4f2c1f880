package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// module is a Go module with a package in a program. The exported fields are those of `go list`.
type module struct {
	Path, Version, Dir, Sum string
	Main                    bool
	Replace                 *module

	// licences holds the licence and notice files that cover the linked packages, by their path in the module.
	licences map[string][]byte
}

const standardLibrary = "std"

var licenceFile = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|notice|patents)([-_.].*)?$`)

// linkedModules lists, sorted by path, what the main package in dir links on the platform of any of the binaries.
func linkedModules(ctx context.Context, dir string, binaries []binary) ([]*module, error) {
	toolchain, err := goOutput(ctx, dir, nil, "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	goVersion, goRoot, _ := strings.Cut(strings.TrimSpace(string(toolchain)), "\n")
	std := &module{Path: standardLibrary, Version: goVersion, Dir: goRoot}

	modules := map[string]*module{}
	for _, b := range binaries {
		listing, err := goOutput(ctx, dir, []string{"GOOS=" + b.system, "GOARCH=" + b.arch, "CGO_ENABLED=0"},
			"list", "-buildvcs=false", "-deps", "-json=Dir,Module", ".")
		if err != nil {
			return nil, err
		}
		for decoder := json.NewDecoder(bytes.NewReader(listing)); decoder.More(); {
			var pkg struct {
				Dir    string
				Module *module
			}
			if err := decoder.Decode(&pkg); err != nil {
				return nil, fmt.Errorf("reading the output of go list: %w", err)
			}
			m := cmp.Or(pkg.Module, std)
			if m.Replace != nil {
				m.Version, m.Sum = m.Replace.Version, m.Replace.Sum
			}
			if modules[m.Path] == nil {
				modules[m.Path], m.licences = m, map[string][]byte{}
			}
			if err := modules[m.Path].collectLicences(pkg.Dir); err != nil {
				return nil, err
			}
		}
	}
	sorted := slices.SortedFunc(maps.Values(modules), func(a, b *module) int { return cmp.Compare(a.Path, b.Path) })
	for _, m := range sorted {
		if len(m.licences) == 0 {
			return nil, fmt.Errorf("module %s has no licence file, so it cannot be redistributed", m.Path)
		}
	}
	return sorted, nil
}

// collectLicences looks from a package up to the module's root, because code that a module took from elsewhere keeps
// its own licence beside it.
func (m *module) collectLicences(packageDir string) error {
	relative, err := filepath.Rel(m.Dir, packageDir)
	if err != nil {
		return err
	}
	for dir := relative; ; dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(filepath.Join(m.Dir, dir))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			if entry.IsDir() || m.licences[path] != nil || filepath.Ext(path) == ".go" || !licenceFile.MatchString(entry.Name()) {
				continue
			}
			if m.licences[path], err = os.ReadFile(filepath.Join(m.Dir, path)); err != nil {
				return err
			}
		}
		if dir == "." {
			return nil
		}
	}
}

func goOutput(ctx context.Context, dir string, env []string, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), &stderr
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return output, nil
}
