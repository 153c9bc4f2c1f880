package main

import (
	"archive/tar"
	"bytes"
	"encoding/pem"
	"fmt"
	"io"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

const (
	rootsModule = "golang.org/x/crypto/x509roots/fallback"
	rootsPath   = "etc/ssl/certs/ca-certificates.crt"
)

// entry is a file in a tar archive, or a directory if its path ends in a slash.
type entry struct {
	path    string
	mode    int64
	content []byte
}

// newIndex builds one image for each binary, from nothing.
func newIndex(p *product) (v1.ImageIndex, error) {
	base, err := newLayer(
		entry{"etc/", 0o755, nil},
		entry{"etc/group", 0o644, []byte("root:x:0:\nnonroot:x:65532:\n")},
		entry{"etc/passwd", 0o644, []byte("root:x:0:0::/:/sbin/nologin\nnonroot:x:65532:65532::/:/sbin/nologin\n")},
		entry{"etc/ssl/", 0o755, nil},
		entry{"etc/ssl/certs/", 0o755, nil},
		entry{rootsPath, 0o644, rootCertificates()},
		entry{"tmp/", 0o1777, nil},
	)
	if err != nil {
		return nil, err
	}
	var index v1.ImageIndex = empty.Index
	for _, b := range p.binaries {
		platform := v1.Platform{OS: "linux", Architecture: b.arch}
		image, err := newImage(p, platform, base, b.content)
		if err != nil {
			return nil, fmt.Errorf("building the image for %s: %w", platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &platform}})
	}
	return index, nil
}

func newImage(p *product, platform v1.Platform, base v1.Layer, manager []byte) (v1.Image, error) {
	top, err := newLayer(entry{noticesFile, 0o644, notices(p, p.modules, managerNotice)}, entry{"manager", 0o755, manager})
	if err != nil {
		return nil, err
	}
	created := v1.Time{Time: p.created}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, Created: created, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/manager"},
			// Kubernetes can verify runAsNonRoot only for a numeric user.
			User:       "65532:65532",
			WorkingDir: "/",
			Labels:     labels(p),
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(image,
		mutate.Addendum{Layer: base, History: v1.History{Created: created, CreatedBy: "CA certificates and users"}},
		mutate.Addendum{Layer: top, History: v1.History{Created: created, CreatedBy: "manager"}})
}

func labels(p *product) map[string]string {
	const prefix = "org.opencontainers.image."
	labels := map[string]string{
		prefix + "title":       "Candor",
		prefix + "description": "An unofficial build of Cluster API Provider OpenStack " + p.upstream.Version + " whose machines say why they are not ready",
		prefix + "version":     p.version,
		prefix + "created":     p.created.Format(time.RFC3339),
		prefix + "source":      "https://" + productModule,
		prefix + "licenses":    "Apache-2.0",
	}
	if p.revision != "" {
		labels[prefix+"revision"] = p.revision
	}
	return labels
}

// rootCertificates leaves out the roots that Mozilla trusts only under a constraint, which PEM cannot express.
func rootCertificates() []byte {
	var certificates []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return certificates
}

func newLayer(entries ...entry) (v1.Layer, error) {
	var archive bytes.Buffer
	if err := writeTar(&archive, entries); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}

// writeTar records no owner and no time, so that equal entries give equal bytes.
func writeTar(w io.Writer, entries []entry) error {
	archive := tar.NewWriter(w)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.path, Mode: e.mode, Size: int64(len(e.content))}
		if strings.HasSuffix(e.path, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(e.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
