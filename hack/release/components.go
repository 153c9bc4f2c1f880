package main

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const (
	overlayDir = "kustomize"

	imagePatch = `- target: {kind: Deployment, name: capo-controller-manager}
  patch: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: any}
    spec:
      template:
        spec:
          containers:
          - {name: manager, image: %q, imagePullPolicy: %q}
`
)

// overlay returns the files of a kustomize component that turns stock's manifests into Candor's.
func overlay(p *product) (map[string][]byte, error) {
	files, err := filesIn(filepath.Join(p.root, "config/overlay"), overlayDir)
	if err != nil {
		return nil, err
	}
	// The list of patches ends the file.
	name := path.Join(overlayDir, "kustomization.yaml")
	files[name] = fmt.Appendf(files[name], imagePatch, p.image, p.image.pullPolicy())
	return files, nil
}

// components renders upstream's manifests with the overlay.
func components(p *product, overlay map[string][]byte) ([]byte, error) {
	sources, err := filesIn(filepath.Join(p.upstream.Dir, "config"), "upstream")
	if err != nil {
		return nil, err
	}
	maps.Copy(sources, overlay)
	sources["kustomization.yaml"] = []byte("resources: [upstream/default]\ncomponents: [" + overlayDir + "]\n")
	files := filesys.MakeFsInMemory()
	for name, content := range sources {
		if err := files.WriteFile("/"+name, content); err != nil {
			return nil, err
		}
	}
	return kustomize(files, "/")
}

// filesIn reads a directory tree, and names its files as if it stood at target.
func filesIn(dir, target string) (map[string][]byte, error) {
	entries, err := readEntries(os.DirFS(dir))
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	files := map[string][]byte{}
	for _, e := range entries {
		if !strings.HasSuffix(e.path, "/") {
			files[path.Join(target, e.path)] = e.content
		}
	}
	return files, nil
}

const operatorFile = "cluster-api-operator.yaml"

// operatorProvider has the operator install stock's manifests with Candor's image.
func operatorProvider(p *product) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Namespace
metadata:
  name: capo-system
---
apiVersion: operator.cluster.x-k8s.io/v1alpha2
kind: InfrastructureProvider
metadata:
  name: openstack
  namespace: capo-system
spec:
  version: %s
  deployment:
    containers:
    - name: manager
      imageUrl: %q
`, p.upstream.Version, p.image)
}

func kustomize(files filesys.FileSystem, dir string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	// The kustomize command's order, in which the file can also be given to kubectl apply.
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(files, dir)
	if err != nil {
		return nil, fmt.Errorf("rendering the manifests: %w", err)
	}
	return resources.AsYaml()
}
