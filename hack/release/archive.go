package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// writeArchive writes an OCI image layout as a tar file, with the manifest.json that older versions of Docker need.
func writeArchive(file string, name imageName, index v1.ImageIndex) (err error) {
	dir, err := os.MkdirTemp("", "candor-image-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	oci, err := layout.Write(dir, empty.Index)
	if err != nil {
		return err
	}
	err = oci.AppendIndex(index, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          name.String(),
		"org.opencontainers.image.ref.name": name.Tag(),
	}))
	if err != nil {
		return err
	}
	manifest, err := dockerManifest(name, index)
	if err != nil {
		return err
	}
	entries, err := readEntries(os.DirFS(dir))
	if err != nil {
		return err
	}
	var archive bytes.Buffer
	if err := writeTar(&archive, append(entries, entry{"manifest.json", 0o644, manifest})); err != nil {
		return err
	}
	return writeFile(file, archive.Bytes())
}

// dockerManifest describes the first architecture only: the format has one image for a name.
func dockerManifest(name imageName, index v1.ImageIndex) ([]byte, error) {
	images, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}
	image, err := index.Image(images.Manifests[0].Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	blob := func(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }
	descriptor := tarball.Descriptor{Config: blob(manifest.Config), RepoTags: []string{name.String()}}
	for _, layer := range manifest.Layers {
		descriptor.Layers = append(descriptor.Layers, blob(layer))
	}
	return json.Marshal(tarball.Manifest{descriptor})
}

// readEntries returns a directory tree in lexical order.
func readEntries(tree fs.FS) ([]entry, error) {
	var entries []entry
	err := fs.WalkDir(tree, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if d.IsDir() {
			entries = append(entries, entry{name + "/", 0o755, nil})
			return nil
		}
		content, err := fs.ReadFile(tree, name)
		entries = append(entries, entry{name, 0o644, content})
		return err
	})
	return entries, err
}

func writeFile(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o644)
}
