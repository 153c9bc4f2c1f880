package main

import (
	"context"
	"fmt"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// pushImage signs in with what `docker login` or `podman login` has stored.
func pushImage(ctx context.Context, p *product, _ string) error {
	if p.image.local {
		return fmt.Errorf("%s is in no registry: set IMAGE=<host>/<name>", p.image)
	}
	tag, err := name.NewTag(p.image.String(), name.StrictValidation)
	if err != nil {
		return err
	}
	index, err := newIndex(p)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("pushing %s: %w", p.image, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("Pushed %s@%s\n", p.image, digest)
	return nil
}
