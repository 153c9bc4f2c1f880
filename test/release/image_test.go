//go:build release

package release

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// extractManager reads image.tar as `docker load` would, and writes its /manager into dir.
func extractManager(release, dir string) (image, binary string, err error) {
	archive, err := os.ReadFile(filepath.Join(release, "image.tar"))
	if err != nil {
		return "", "", err
	}
	manifest, err := readFromTar(bytes.NewReader(archive), "manifest.json")
	if err != nil {
		return "", "", err
	}
	var images []struct{ RepoTags, Layers []string }
	if err := json.Unmarshal(manifest, &images); err != nil {
		return "", "", err
	}
	layer, err := readFromTar(bytes.NewReader(archive), images[0].Layers[len(images[0].Layers)-1])
	if err != nil {
		return "", "", err
	}
	files, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return "", "", err
	}
	manager, err := readFromTar(files, "manager")
	if err != nil {
		return "", "", err
	}
	binary = filepath.Join(dir, "manager")
	return images[0].RepoTags[0], binary, os.WriteFile(binary, manager, 0o700)
}

func readFromTar(archive io.Reader, name string) ([]byte, error) {
	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", name, err)
		}
		if header.Name == name {
			return io.ReadAll(reader)
		}
	}
}

func TestManagerIsStatic(t *testing.T) {
	file, err := elf.Open(candor.binary)
	check(t, err)
	defer func() { check(t, file.Close()) }()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			t.Error("the manager asks for a dynamic loader, which the image lacks")
		}
	}
}

func TestManagerPrintsBothVersions(t *testing.T) {
	output, err := run(exec.CommandContext(t.Context(), candor.binary, "--version"))
	check(t, err)
	for _, want := range []string{"Candor " + candor.version, "OpenStack " + stock.version} {
		if !strings.Contains(output, want) {
			t.Errorf("--version prints %q, without %q", output, want)
		}
	}
}
