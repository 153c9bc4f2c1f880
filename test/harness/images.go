package harness

import (
	"errors"

	orcv1 "github.com/k-orc/openstack-resource-controller/v2/api/v1alpha1"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/capo-candor/candor/test/fixture"
)

// ImportedImage returns an ORC Image to create, which stands for an image that Glance has already.
func (s *Scenario) ImportedImage(name string, from orcv1.ImageImport) *orcv1.Image {
	return s.orcImage(name, orcv1.ImageSpec{ManagementPolicy: orcv1.ManagementPolicyUnmanaged, Import: &from})
}

// DownloadedImage returns an ORC Image to create, which ORC fills from a URL.
func (s *Scenario) DownloadedImage(name string, from orcv1.ImageContentSourceDownload) *orcv1.Image {
	return s.orcImage(name, orcv1.ImageSpec{Resource: &orcv1.ImageResourceSpec{
		Content: &orcv1.ImageContent{DiskFormat: orcv1.ImageDiskFormatRaw, Download: &from},
	}})
}

func (s *Scenario) orcImage(name string, spec orcv1.ImageSpec) *orcv1.Image {
	spec.CloudCredentialsRef = orcv1.CloudCredentialsReference{SecretName: fixture.CredentialsName, CloudName: fixture.CloudName}
	return &orcv1.Image{ObjectMeta: s.Meta(name), Spec: spec}
}

// ImportFailure waits until ORC gives up on an Image, and returns ORC's message.
func (s *Scenario) ImportFailure(image *orcv1.Image) string {
	s.T.Helper()
	s.Eventually("ORC gives up on Image "+image.Name, func() error {
		if err := s.Get(image); err != nil || orcv1.GetTerminalError(image) != nil {
			return err
		}
		return errors.New("it has not")
	})
	return meta.FindStatusCondition(image.Status.Conditions, orcv1.ConditionProgressing).Message
}
