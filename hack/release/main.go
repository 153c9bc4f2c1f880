// Command release packages the manager as an image and as a clusterctl repository. The Makefile runs it at the root of
// the checkout. It is a module of its own, so that its libraries are no dependencies of the manager.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"
)

const (
	productModule  = "github.com/capo-candor/candor"
	upstreamModule = "sigs.k8s.io/cluster-api-provider-openstack"

	archiveFile = "image.tar"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("release", flag.ContinueOnError)
	var (
		root      = flags.String("root", ".", "the `directory` of the manager's main package")
		out       = flags.String("out", "out", "the `directory` to write to")
		version   = flags.String("version", "", "the release, such as v0.14.7+candor.1")
		image     = flags.String("image", "", "the image's `name`, with or without a tag")
		revision  = flags.String("revision", "", "the `commit`, for the image's labels")
		created   = flags.Int64("created", 0, "the image's date, in `seconds` since 1970")
		plugins   = flags.String("plugins", "", "the plugin's binaries, as `paths` with spaces between them")
		downloads = flags.String("downloads", "", "the `URL` at which the release's files will be published")
	)
	if err := flags.Parse(args); err != nil {
		return err
	}
	action, known := map[string]func(context.Context, *product, string) error{
		"image": buildImage, "push": pushImage, "release": buildRelease,
	}[flags.Arg(0)]
	if !known || flags.NArg() < 2 {
		return errors.New("usage: release [flags] image|push|release <manager binary>")
	}

	p := &product{root: *root, version: *version, revision: *revision, created: time.Unix(*created, 0).UTC(), plugins: strings.Fields(*plugins), downloads: *downloads}
	if err := p.load(ctx, *image, flags.Args()[1:]); err != nil {
		return err
	}
	return action(ctx, p, *out)
}

func buildImage(_ context.Context, p *product, out string) error {
	index, err := newIndex(p)
	if err != nil {
		return err
	}
	path := filepath.Join(out, archiveFile)
	if err := writeArchive(path, p.image, index); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	digest, err := index.Digest()
	if err != nil {
		return err
	}
	fmt.Printf("Wrote %s: %s@%s\n", path, p.image, digest)
	return nil
}

func buildRelease(ctx context.Context, p *product, out string) error {
	if err := writeRelease(ctx, p, out); err != nil {
		return err
	}
	fmt.Printf("Wrote %s. Install it with:\n  clusterctl init --config %s --infrastructure openstack:%s\n",
		filepath.Join(out, providerLabel, p.version), filepath.Join(out, configFile), p.version)
	if p.image.local {
		fmt.Printf("%s is in no registry, so nodes will not pull it. Load %s into them, or set IMAGE=<host>/<name>.\n",
			p.image, filepath.Join(out, archiveFile))
	}
	return nil
}
