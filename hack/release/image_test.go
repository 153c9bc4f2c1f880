package main

import (
	"bytes"
	"context"
	"crypto/x509"
	"debug/elf"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/validate"
)

// archivedIndex reads image.tar as an OCI layout.
func (c *checkout) archivedIndex() v1.ImageIndex {
	t, dir := c.t, c.t.TempDir()
	t.Helper()
	for path, e := range untar(t, bytes.NewReader(read(t, c.out, archiveFile))) {
		if !strings.HasSuffix(path, "/") {
			check(t, writeFile(filepath.Join(dir, path), e.content))
		}
	}
	top, err := layout.ImageIndexFromPath(dir)
	check(t, err)
	manifest, err := top.IndexManifest()
	check(t, err)
	index, err := top.ImageIndex(manifest.Manifests[0].Digest)
	check(t, err)
	check(t, validate.Index(index))
	return index
}

func TestImageOfTwoArchitectures(t *testing.T) {
	c := newCheckout(t, "amd64", "arm64")
	check(t, c.run("image"))
	index := c.archivedIndex()
	manifest, err := index.IndexManifest()
	check(t, err)

	machines := map[string]elf.Machine{}
	for _, descriptor := range manifest.Manifests {
		image, err := index.Image(descriptor.Digest)
		check(t, err)
		files := untar(t, mutate.Extract(image))
		manager, err := elf.NewFile(bytes.NewReader(files["manager"].content))
		check(t, err)
		machines[descriptor.Platform.String()] = manager.Machine
		if files["manager"].mode != 0o755 {
			t.Errorf("/manager has mode %o", files["manager"].mode)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"].content) {
			t.Error("there are no CA certificates where Go looks for them")
		}
		if !bytes.Contains(files[noticesFile].content, []byte("Apache License")) {
			t.Error("the image carries no licence")
		}

		config, err := image.ConfigFile()
		check(t, err)
		const label = "org.opencontainers.image."
		got := []string{
			config.Architecture, config.Config.User, strings.Join(config.Config.Entrypoint, " "),
			config.Config.Labels[label+"version"], config.Config.Labels[label+"revision"], config.Config.Labels[label+"created"],
		}
		want := []string{descriptor.Platform.Architecture, "65532:65532", "/manager", c.version, "abc123", "1970-01-02T00:00:00Z"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("configuration (-want +got):\n%s", diff)
		}
	}
	if diff := cmp.Diff(map[string]elf.Machine{"linux/amd64": elf.EM_X86_64, "linux/arm64": elf.EM_AARCH64}, machines); diff != "" {
		t.Errorf("binaries by platform (-want +got):\n%s", diff)
	}
}

func TestArchiveIsAlsoInDockersFormat(t *testing.T) {
	c := newCheckout(t, "amd64")
	check(t, c.run("image"))
	tag, err := name.NewTag("localhost/team/candor:" + c.tag())
	check(t, err)
	image, err := tarball.ImageFromPath(filepath.Join(c.out, archiveFile), &tag)
	check(t, err)
	if !bytes.Equal(untar(t, mutate.Extract(image))["manager"].content, read(t, c.binaries[0])) {
		t.Error("/manager is not the binary that was given")
	}
}

var account = authn.Basic{Username: "builder", Password: "secret"}

// serveRegistry runs a registry on loopback that admits one account, and returns its host.
func serveRegistry(t *testing.T) string {
	store := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != account.Username || password != account.Password {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		store.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// signIn leaves what `docker login` would, in place of the user's own credentials.
func signIn(t *testing.T, host, password string) {
	dir := t.TempDir()
	t.Setenv("DOCKER_CONFIG", dir)
	config := fmt.Appendf(nil, `{"auths": {%q: {"username": %q, "password": %q}}}`, host, account.Username, password)
	check(t, writeFile(filepath.Join(dir, "config.json"), config))
}

func TestPushSendsTheArchivedImage(t *testing.T) {
	c := newCheckout(t, "amd64", "arm64")
	check(t, c.run("image"))
	want, err := c.archivedIndex().Digest()
	check(t, err)
	host := serveRegistry(t)
	image := host + "/team/candor"

	signIn(t, host, "wrong")
	wantError(t, c.run("push", "-image", image), "401")
	signIn(t, host, account.Password)
	check(t, c.run("push", "-image", image))

	tag, err := name.NewTag(image + ":" + c.tag())
	check(t, err)
	pushed, err := remote.Index(tag, remote.WithAuth(&account))
	check(t, err)
	check(t, validate.Index(pushed))
	if got, err := pushed.Digest(); err != nil || got != want {
		t.Errorf("the registry holds %s (%v), want %s", got, err, want)
	}
}

func TestPushNeedsAHost(t *testing.T) {
	image, err := parseImageName("team/candor", "v1.2.3+candor.4")
	check(t, err)
	// Were the check missing, the cancelled context would still keep the request from leaving.
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	wantError(t, pushImage(ctx, &product{image: image}, ""), "set IMAGE=<host>/<name>")
}

func TestImageNames(t *testing.T) {
	for given, want := range map[string]string{
		"team/candor":              "localhost/team/candor:v1.2.3-candor.4 Never",
		"candor:dev":               "localhost/candor:dev Never",
		"localhost:5000/candor":    "localhost:5000/candor:v1.2.3-candor.4 IfNotPresent",
		"127.0.0.1/a/b/candor:dev": "127.0.0.1/a/b/candor:dev IfNotPresent",
	} {
		image, err := parseImageName(given, "v1.2.3+candor.4")
		check(t, err)
		if got := image.String() + " " + image.pullPolicy(); got != want {
			t.Errorf("%s gives %s, want %s", given, got, want)
		}
	}
}

func TestBadInput(t *testing.T) {
	c := newCheckout(t, "amd64")
	for _, bad := range []struct{ flag, value, want string }{
		{"-version", "v0.14.7", "not of the form"},
		{"-version", "v0.14.7-candor.1", "not of the form"},
		{"-version", c.version + "/../x", "not of the form"},
		{"-version", "v9.0.0+candor.1", "the CAPO release in go.mod"},
		{"-image", "", `image name ""`},
		{"-image", "team/Candor", "lowercase"},
		{"-image", "team/candor:" + c.version, "invalid reference format"},
		{"-image", "team/candor@sha256:" + strings.Repeat("0", 64), "has a digest"},
	} {
		wantError(t, c.run("image", bad.flag, bad.value), bad.want)
	}
	wantError(t, c.run("release"), "the image must be built first")
	wantError(t, c.run("publish"), "usage")

	c.binaries = append(c.binaries, c.binaries[0])
	wantError(t, c.run("image"), "a second binary for amd64")
	c.binaries = []string{filepath.Join(c.root, "go.mod")}
	wantError(t, c.run("image"), "go.mod")
}
