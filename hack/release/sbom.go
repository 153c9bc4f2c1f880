package main

import (
	"bytes"
	"maps"
	"net/url"
	"runtime/debug"
	"slices"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/licensecheck"
)

const sbomFile = "sbom.cdx.json"

// sbom lists the image's contents in CycloneDX. It has no serial number, which would differ from build to build.
func sbom(p *product) ([]byte, error) {
	var (
		candor     cdx.Component
		components []cdx.Component
		references []string
	)
	for _, m := range p.modules {
		component := goComponent(m.Path, p.versionOf(m), m.Sum)
		component.Evidence = licenceEvidence(m)
		if m.Main {
			candor = component
			candor.Type = cdx.ComponentTypeApplication
		} else {
			components = append(components, component)
		}
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == rootsModule {
				roots := goComponent(dep.Path, dep.Version, dep.Sum)
				roots.Type, roots.Description = cdx.ComponentTypeData, "The source of /"+rootsPath
				components = append(components, roots)
			}
		}
	}
	for _, component := range components {
		references = append(references, component.BOMRef)
	}

	bom := cdx.NewBOM()
	bom.Metadata = &cdx.Metadata{Timestamp: p.created.Format(time.RFC3339), Component: &candor}
	bom.Components = &components
	bom.Dependencies = &[]cdx.Dependency{{Ref: candor.BOMRef, Dependencies: &references}}
	var encoded bytes.Buffer
	err := cdx.NewBOMEncoder(&encoded, cdx.BOMFileFormatJSON).SetPretty(true).Encode(bom)
	return encoded.Bytes(), err
}

func goComponent(path, version, sum string) cdx.Component {
	// Vulnerability databases know the standard library by this name.
	if path == standardLibrary {
		path = "stdlib"
	}
	purl := "pkg:golang/" + path + "@" + url.QueryEscape(version)
	component := cdx.Component{BOMRef: purl, Type: cdx.ComponentTypeLibrary, Name: path, Version: version, PackageURL: purl}
	if sum != "" {
		component.Properties = &[]cdx.Property{{Name: "go.sum", Value: sum}}
	}
	return component
}

// licenceEvidence names the licences whose text a scanner recognises. The notices hold the texts themselves.
func licenceEvidence(m *module) *cdx.Evidence {
	ids := map[string]bool{}
	for _, text := range m.licences {
		for _, match := range licensecheck.Scan(text).Match {
			ids[match.ID] = true
		}
	}
	// The scanner's name for the Go project's patent grant, which is no SPDX licence.
	delete(ids, "GooglePatentsFile")
	if len(ids) == 0 {
		return nil
	}
	var licences cdx.Licenses
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		licences = append(licences, cdx.LicenseChoice{License: &cdx.License{ID: id}})
	}
	return &cdx.Evidence{Licenses: &licences}
}
