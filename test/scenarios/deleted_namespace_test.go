package scenarios

import (
	"fmt"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/snapshots"
	"github.com/gophercloud/gophercloud/v2/openstack/blockstorage/v3/volumes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/capo-candor/candor/test/harness"
)

func TestLeftBehindInADeletedNamespaceIsCounted(t *testing.T) {
	s := harness.New(t)
	m := s.Machine("worker", harness.RootVolume(1)).Ready()
	volume := volumeNamed(s, "worker-root")
	snapshot, err := snapshots.Create(s.Ctx, s.Project.Volume, snapshots.CreateOpts{VolumeID: volume.ID, Force: true}).Extract()
	s.Must(err)

	// The bed has no controller that empties a namespace.
	s.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Namespace}})
	m.Delete().Gone()

	scrapeMatches(s, true, fmt.Sprintf(`^candor_left_behind_total\{cluster_name="cluster",cluster_namespace=%q,kind="OpenStackMachine"\} 1$`, s.Namespace))
	// The checker knows only of what Events name.
	s.Must(snapshots.Delete(s.Ctx, s.Project.Volume, snapshot.ID).ExtractErr())
	s.Eventually("the volume is deleted", func() error { return volumes.Delete(s.Ctx, s.Project.Volume, volume.ID, nil).ExtractErr() })
	s.Eventually("the volume is gone", func() error { return harness.Differs(len(s.Inventory().Volumes), 0) })
}
