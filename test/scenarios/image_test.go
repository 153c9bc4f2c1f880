package scenarios

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func bootedFrom(m *harness.Machine) string { return fmt.Sprint(m.Ready().VM().Image["id"]) }

func TestImageByIDAndByFilter(t *testing.T) {
	s := harness.New(t)
	stable, err := s.Project.UploadImage(s.Ctx, "flatcar", "stable", "amd64")
	s.Must(err)
	beta, err := s.Project.UploadImage(s.Ctx, "flatcar", "beta", "amd64")
	s.Must(err)

	byID := s.Machine("by-id", harness.ImageID(beta))
	byTags := s.Machine("by-tags", harness.Spec(func(spec *infrav1.OpenStackMachineSpec) {
		spec.Image.Filter = &infrav1.ImageFilter{Name: ptr.To("flatcar"), Tags: []string{"amd64", "stable"}}
	}))

	harness.Equal(s, "the image by ID", bootedFrom(byID), beta)
	harness.Equal(s, "the image by name and tags", bootedFrom(byTags), stable)
}

// serveImage offers a download. With a hash to verify, ORC fetches it, so the cloud need not reach this process.
func serveImage(t *testing.T) orcv1.ImageContentSourceDownload {
	content := make([]byte, 4096)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write(content) // ORC reports a broken download.
	}))
	t.Cleanup(server.Close)
	sum := sha256.Sum256(content)
	return orcv1.ImageContentSourceDownload{
		URL: server.URL + "/flatcar.raw", Hash: &orcv1.ImageHash{Algorithm: orcv1.ImageHashAlgorithmSHA256, Value: hex.EncodeToString(sum[:])},
	}
}

func TestORCDownloadFailsAndIsRedone(t *testing.T) {
	s := harness.New(t)
	corrupt := serveImage(t)
	corrupt.Hash.Value = strings.Repeat("0", len(corrupt.Hash.Value))
	image := s.DownloadedImage("flatcar", corrupt)
	s.Create(image)
	m := s.Machine("worker", harness.ImageRef(image.Name))
	cannotCreate(m, api.ImageImportFailedReason, image.Name, s.ImportFailure(image))

	s.Delete(image)
	s.Gone(image)
	image = s.DownloadedImage("flatcar", serveImage(t))
	s.Create(image)

	booted := bootedFrom(m.Ready().NeverFailed())
	s.Must(s.Get(image))
	harness.Equal(s, "the server's image", booted, ptr.Deref(image.Status.ID, ""))
}

func TestORCImageIsImporting(t *testing.T) {
	s := harness.New(t)
	image := s.ImportedImage("flatcar", orcv1.ImageImport{Filter: &orcv1.ImageFilter{Name: ptr.To[orcv1.OpenStackName]("not-yet")}})
	s.Create(image)

	m := s.Machine("worker", harness.ImageRef(image.Name))
	s.Eventually("the machine repeats what ORC says", func() error {
		s.Must(s.Get(image))
		progress := meta.FindStatusCondition(image.Status.Conditions, orcv1.ConditionProgressing)
		if progress == nil {
			return errors.New("ORC has said nothing")
		}
		return m.IsSaying(api.WaitingForImageReason, image.Name, progress.Message)
	})

	id, err := s.Project.UploadImage(s.Ctx, "not-yet")
	s.Must(err)
	harness.Equal(s, "the server's image", bootedFrom(m), id)
}

func TestORCIsInstalledLater(t *testing.T) {
	env := harness.OwnBed(t, bed.Options{ORC: bed.Absent})
	s := env.New(t)
	manager := env.Bed.Provider.PID()
	m := s.Machine("needs-orc", harness.ImageRef("flatcar"))
	s.Machine("does-not").Ready()
	m.Says(api.ORCNotInstalledReason, "flatcar")

	s.Must(env.Bed.InstallORC(s.Ctx))
	m.Says(api.ImageNotFoundReason, "flatcar")

	s.Must(env.Bed.ORC.Start(s.Ctx, bed.Launch{}))
	s.Create(s.ImportedImage("flatcar", orcv1.ImageImport{Filter: &orcv1.ImageFilter{Name: ptr.To[orcv1.OpenStackName](tenant.Image)}}))
	m.Ready()
	harness.Equal(s, "the manager's process", env.Bed.Provider.PID(), manager)
}
