package main

import (
	_ "crypto/sha256" // reference parses only digests whose algorithm is linked in.
	"fmt"
	"strings"

	"github.com/distribution/reference"
)

// imageName is a full name with a tag.
type imageName struct {
	reference.NamedTagged
	// local says that the name was given without a host, so that the image is in no registry.
	local bool
}

// parseImageName tags an untagged name after the version. A tag cannot hold a plus sign.
func parseImageName(given, version string) (imageName, error) {
	first, _, hasPath := strings.Cut(given, "/")
	local := !hasPath || (first != "localhost" && !strings.ContainsAny(first, ".:"))
	full := given
	if local {
		// clusterctl refuses a name without a host, and only after it has scaled the old provider down.
		full = "localhost/" + given
	}
	named, err := reference.ParseNormalizedNamed(full)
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
	return imageName{NamedTagged: tagged, local: local}, nil
}

func (n imageName) pullPolicy() string {
	if n.local {
		return "Never"
	}
	return "IfNotPresent"
}
