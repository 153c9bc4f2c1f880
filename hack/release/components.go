package main

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
)

const kustomization = `
resources:
- upstream/default
components:
- overlay
patches:
- target: {kind: Deployment}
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

// components renders upstream's manifests with Candor's overlay and image.
func components(p *product) ([]byte, error) {
	files := filesys.MakeFsInMemory()
	for target, source := range map[string]string{
		"/upstream": filepath.Join(p.upstream.Dir, "config"),
		"/overlay":  filepath.Join(p.root, "config/overlay"),
	} {
		entries, err := readEntries(os.DirFS(source))
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", source, err)
		}
		for _, e := range entries {
			if strings.HasSuffix(e.path, "/") {
				continue
			}
			if err := files.WriteFile(path.Join(target, e.path), e.content); err != nil {
				return nil, err
			}
		}
	}
	if err := files.WriteFile("/kustomization.yaml", fmt.Appendf(nil, kustomization, p.image, p.image.pullPolicy())); err != nil {
		return nil, err
	}
	return kustomize(files, "/")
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
