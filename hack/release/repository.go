package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
)

const (
	// providerLabel is stock's: clusterctl upgrades a provider only to one of the same name.
	providerLabel  = "infrastructure-openstack"
	componentsFile = "infrastructure-components.yaml"
	configFile     = "clusterctl.yaml"
	checksumsFile  = "checksums.txt"
	wheelPattern   = "candor_magnum-*.whl"
)

// writeRelease fills out, which holds the image and the wheel already. The directories of other versions stay, for rollbacks.
func writeRelease(ctx context.Context, p *product, out string) error {
	dir := path.Join(providerLabel, p.version)
	files, err := overlay(p)
	if err != nil {
		return err
	}
	if files[path.Join(dir, componentsFile)], err = components(p, files); err != nil {
		return err
	}
	files[noticesFile], files[operatorFile] = notices(p, p.modules, managerNotice), operatorProvider(p)
	if files[sbomFile], err = sbom(p); err != nil {
		return fmt.Errorf("writing the SBOM: %w", err)
	}
	if err := addPlugins(ctx, p, files); err != nil {
		return err
	}
	upstream := os.DirFS(p.upstream.Dir)
	for _, pattern := range []string{"metadata.yaml", "templates/*.yaml"} {
		matches, err := fs.Glob(upstream, pattern)
		if err != nil || len(matches) == 0 {
			return fmt.Errorf("%s holds no %s", p.upstream.Dir, pattern)
		}
		for _, match := range matches {
			if files[path.Join(dir, path.Base(match))], err = fs.ReadFile(upstream, match); err != nil {
				return err
			}
		}
	}

	summed := maps.Clone(files)
	if summed[archiveFile], err = os.ReadFile(filepath.Join(out, archiveFile)); err != nil {
		return fmt.Errorf("the image must be built first: %w", err)
	}
	wheels, err := fs.Glob(os.DirFS(out), wheelPattern)
	if err != nil || len(wheels) != 1 {
		return fmt.Errorf("the Magnum add-on must be built first: %s holds %d of %s", out, len(wheels), wheelPattern)
	}
	if summed[wheels[0]], err = os.ReadFile(filepath.Join(out, wheels[0])); err != nil {
		return err
	}
	files[checksumsFile] = checksums(summed)
	// This file names its own directory, so it alone differs between checkouts, and has no checksum.
	if files[configFile], err = clusterctlConfig(out, dir); err != nil {
		return err
	}

	if err := os.RemoveAll(filepath.Join(out, dir)); err != nil {
		return err
	}
	for name, content := range files {
		if err := writeFile(filepath.Join(out, name), content); err != nil {
			return err
		}
	}
	return nil
}

// checksums is in the format of sha256sum.
func checksums(files map[string][]byte) []byte {
	var lines []byte
	for _, name := range slices.Sorted(maps.Keys(files)) {
		lines = fmt.Appendf(lines, "%x  %s\n", sha256.Sum256(files[name]), name)
	}
	return lines
}

func clusterctlConfig(out, dir string) ([]byte, error) {
	absolute, err := filepath.Abs(out)
	if err != nil {
		return nil, err
	}
	url := fmt.Sprintf("${CANDOR_RELEASE_DIR:=%s}/%s/%s", absolute, dir, componentsFile)
	return fmt.Appendf(nil, `# Makes Candor clusterctl's "openstack" provider.
# After moving this directory, set CANDOR_RELEASE_DIR to its absolute path.
providers:
- name: openstack
  type: InfrastructureProvider
  url: %s
`, strconv.Quote(url)), nil
}
