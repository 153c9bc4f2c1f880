package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
)

const (
	pluginName = "kubectl-candor"
	pluginDir  = "plugin"

	krewManifest = `apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: candor
spec:
  version: %s
  homepage: https://` + productModule + `
  shortDescription: Tell why OpenStack clusters are not ready
  description: |
    For Cluster API on OpenStack: tells why a cluster or a machine is not ready,
    checks manifests against the cloud, and finds leftover resources. It only reads.
  platforms:
`
	krewPlatform = `  - selector:
      matchLabels: {os: %s, arch: %s}
    uri: %q
    sha256: %x
    bin: %s
`
)

// addPlugins adds an archive for each of the plugin's binaries, and a krew manifest for them all.
func addPlugins(ctx context.Context, p *product, files map[string][]byte) error {
	if len(p.plugins) == 0 {
		return errors.New("a release needs the plugin for at least one platform")
	}
	manifest := fmt.Appendf(nil, krewManifest, p.version)
	for _, file := range p.plugins {
		b, err := readBinary(file)
		if err != nil {
			return err
		}
		modules, err := linkedModules(ctx, filepath.Join(p.root, "cmd", pluginName), []binary{b})
		if err != nil {
			return err
		}
		program := pluginName
		if b.system == "windows" {
			program += ".exe"
		}
		var archive bytes.Buffer
		compressed := gzip.NewWriter(&archive)
		entries := []entry{{noticesFile, 0o644, notices(p, modules, pluginNotice)}, {program, 0o755, b.content}}
		if err := errors.Join(writeTar(compressed, entries), compressed.Close()); err != nil {
			return err
		}
		name := fmt.Sprintf("%s-%s-%s.tar.gz", pluginName, b.system, b.arch)
		files[path.Join(pluginDir, name)] = archive.Bytes()
		manifest = fmt.Appendf(manifest, krewPlatform, b.system, b.arch, strings.TrimSuffix(p.downloads, "/")+"/"+name, sha256.Sum256(archive.Bytes()), program)
	}
	files[path.Join(pluginDir, "candor.yaml")] = manifest
	return nil
}
