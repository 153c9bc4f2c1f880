package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	repositoryRoot = "../.."
	wheelFile      = "candor_magnum-1-py3-none-any.whl"

	tinyMain = `package main

import _ "` + upstreamModule + `/version"

func main() {}
`
)

// checkout is the repository with a tiny program in place of the manager, which takes minutes to build.
type checkout struct {
	t        *testing.T
	root     string
	out      string
	upstream string
	version  string
	binaries []string
}

func newCheckout(t *testing.T, arches ...string) *checkout {
	t.Helper()
	c := &checkout{t: t, root: t.TempDir(), out: t.TempDir()}
	check(t, writeFile(filepath.Join(c.root, "main.go"), []byte(tinyMain)))
	check(t, writeFile(filepath.Join(c.root, "cmd", pluginName, "main.go"), []byte(tinyMain)))
	check(t, os.CopyFS(filepath.Join(c.root, "config/overlay"), os.DirFS(filepath.Join(repositoryRoot, "config/overlay"))))
	for _, name := range []string{"go.mod", "go.sum", "LICENSE"} {
		check(t, writeFile(filepath.Join(c.root, name), read(t, repositoryRoot, name)))
	}
	check(t, writeFile(filepath.Join(c.out, wheelFile), []byte("wheel")))
	for _, arch := range arches {
		c.binaries = append(c.binaries, c.build("linux", arch))
	}
	listing, err := goOutput(t.Context(), c.root, nil, "list", "-m", "-f", "{{.Version}}+candor.9 {{.Dir}}", upstreamModule)
	check(t, err)
	c.version, c.upstream, _ = strings.Cut(strings.TrimSpace(string(listing)), " ")
	return c
}

func (c *checkout) build(system, arch string) string {
	c.t.Helper()
	path := filepath.Join(c.root, "manager-"+system+"-"+arch)
	_, err := goOutput(c.t.Context(), c.root, []string{"GOOS=" + system, "GOARCH=" + arch, "CGO_ENABLED=0"},
		"build", "-trimpath", "-buildvcs=false", "-o", path, ".")
	check(c.t, err)
	return path
}

// run calls the command as the Makefile does. The flags win over the defaults.
func (c *checkout) run(action string, flags ...string) error {
	args := []string{"-root", c.root, "-out", c.out, "-version", c.version, "-image", "team/candor", "-revision", "abc123", "-created", "86400", "-plugins", c.binaries[0]}
	return run(c.t.Context(), append(append(append(args, flags...), action), c.binaries...))
}

func (c *checkout) release(flags ...string) {
	c.t.Helper()
	check(c.t, c.run("image", flags...))
	check(c.t, c.run("release", flags...))
}

func (c *checkout) tag() string { return strings.Replace(c.version, "+", "-", 1) }

func untar(t *testing.T, archive io.Reader) map[string]entry {
	t.Helper()
	entries := map[string]entry{}
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries
		}
		check(t, err)
		var content bytes.Buffer
		_, err = content.ReadFrom(reader)
		check(t, err)
		entries[header.Name] = entry{header.Name, header.Mode, content.Bytes()}
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	check(t, err)
	return content
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}
