package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"
)

// product is what a release is made from.
type product struct {
	root     string
	version  string
	revision string
	created  time.Time
	// plugins are paths, and downloads is where their archives will be.
	plugins   []string
	downloads string

	image    imageName
	binaries []binary
	modules  []*module
	upstream *module
}

// binary is a program for one platform.
type binary struct {
	system, arch string
	static       bool
	content      []byte
}

// clusterctl moves clusters only to a provider whose version is not lower. Build metadata does not count in that
// order, so a release of this form can be swapped with its upstream in both directions.
var versionForm = regexp.MustCompile(`^(v\d+\.\d+\.\d+)\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*$`)

func (p *product) load(ctx context.Context, image string, binaries []string) (err error) {
	parts := versionForm.FindStringSubmatch(p.version)
	if parts == nil {
		return fmt.Errorf("version %q is not of the form v0.14.7+candor.1", p.version)
	}
	if p.image, err = parseImageName(image, p.version); err != nil {
		return err
	}
	var arches []string
	for _, path := range binaries {
		b, err := readBinary(path)
		if err != nil {
			return err
		}
		if b.system != "linux" || !b.static {
			return fmt.Errorf("%s must be built with GOOS=linux and CGO_ENABLED=0: the image holds no C library", path)
		}
		if slices.Contains(arches, b.arch) {
			return fmt.Errorf("%s is a second binary for %s", path, b.arch)
		}
		arches, p.binaries = append(arches, b.arch), append(p.binaries, b)
	}
	if p.modules, err = linkedModules(ctx, p.root, p.binaries); err != nil {
		return err
	}
	i := slices.IndexFunc(p.modules, func(m *module) bool { return m.Path == upstreamModule })
	if i < 0 {
		return fmt.Errorf("the package in %s does not import %s", p.root, upstreamModule)
	}
	if p.upstream = p.modules[i]; p.upstream.Version != parts[1] {
		return fmt.Errorf("version %q must start with %s+, the CAPO release in go.mod", p.version, p.upstream.Version)
	}
	return nil
}

func readBinary(path string) (binary, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return binary{}, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	content, err := os.ReadFile(path)
	return binary{system: settings["GOOS"], arch: settings["GOARCH"], static: settings["CGO_ENABLED"] == "0", content: content}, err
}
