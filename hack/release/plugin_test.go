package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

func TestEachPlatformHasAnArchiveInTheKrewManifest(t *testing.T) {
	c := newCheckout(t, "amd64")
	c.release("-plugins", c.binaries[0]+" "+c.build("windows", "amd64"), "-downloads", "https://files.example/1/")
	manifest := read(t, c.out, pluginDir, "candor.yaml")
	for system, program := range map[string]string{"linux": "kubectl-candor", "windows": "kubectl-candor.exe"} {
		name := "kubectl-candor-" + system + "-amd64.tar.gz"
		archive := read(t, c.out, pluginDir, name)
		want := fmt.Sprintf("{os: %s, arch: amd64}\n    uri: \"https://files.example/1/%s\"\n    sha256: %x\n    bin: %s\n", system, name, sha256.Sum256(archive), program)
		if !bytes.Contains(manifest, []byte(want)) {
			t.Errorf("the manifest lacks:\n%s\nin:\n%s", want, manifest)
		}
		content, err := gzip.NewReader(bytes.NewReader(archive))
		check(t, err)
		if entries := untar(t, content); entries[program].mode != 0o755 || !bytes.Contains(entries[noticesFile].content, []byte(upstreamModule)) {
			t.Errorf("%s lacks the program or its notices", name)
		}
	}
}

func TestTheOverlayTurnsStocksComponentsIntoCandors(t *testing.T) {
	c := newCheckout(t, "amd64")
	c.release()
	stock, err := kustomize(filesys.MakeFsOnDisk(), filepath.Join(c.upstream, "config/default"))
	check(t, err)
	site := t.TempDir()
	check(t, os.CopyFS(filepath.Join(site, "candor"), os.DirFS(filepath.Join(c.out, overlayDir))))
	check(t, writeFile(filepath.Join(site, "stock.yaml"), stock))
	check(t, writeFile(filepath.Join(site, "kustomization.yaml"), []byte("resources: [stock.yaml]\ncomponents: [candor]\n")))
	got, err := kustomize(filesys.MakeFsOnDisk(), site)
	check(t, err)
	if diff := cmp.Diff(string(read(t, c.out, providerLabel, c.version, componentsFile)), string(got)); diff != "" {
		t.Error(diff)
	}
}
