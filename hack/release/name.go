package main

import (
	_ "crypto/sha256" // reference parses only digests whose algorithm is linked in.
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// imageName is a tagged name, spelled as it was given.
type imageName struct {
	// normalized is the name under which container runtimes keep the image.
	normalized reference.NamedTagged
	hasHost    bool
}

// parseImageName tags an untagged name after the version. A tag cannot hold a plus sign.
func parseImageName(given, version string) (imageName, error) {
	named, err := reference.ParseNormalizedNamed(given)
	if err != nil {
		return imageName{}, fmt.Errorf("image name %q: %w", given, err)
	}
	if _, pinned := named.(reference.Digested); pinned {
		return imageName{}, fmt.Errorf("image name %q has a digest: give a tag or none", given)
	}
	tagged, hasTag := named.(reference.NamedTagged)
	if !hasTag {
		if tagged, err = reference.WithTag(named, strings.ReplaceAll(version, "+", "-")); err != nil {
			return imageName{}, fmt.Errorf("tagging the image after version %q: %w", version, err)
		}
	}
	return imageName{normalized: tagged, hasHost: strings.HasPrefix(given, reference.Domain(named)+"/")}, nil
}

func (n imageName) String() string {
	if n.hasHost {
		return n.normalized.String()
	}
	return reference.FamiliarString(n.normalized)
}

// pullPolicy keeps nodes from fetching a name without a host from their default registry, where anyone may own it.
func (n imageName) pullPolicy() string {
	if n.hasHost {
		return "IfNotPresent"
	}
	return "Never"
}
