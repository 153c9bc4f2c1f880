package server

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
	"github.com/capo-candor/candor/pkg/stock"
)

func init() {
	performs(saveRecord[plan.SaveRecord])
	performs(saveRecord[plan.BeginBuild])
}

// loadRecord is given the owning machine, or nil.
func loadRecord(server *infrav1alpha1.OpenStackServer, machine *infrav1.OpenStackMachine, now time.Time, window time.Duration) plan.Record {
	annotations := server.Annotations
	record := plan.Record{
		ServerID: recordedID(server),
		Token:    creates.TokenOf(server),
		Location: cloud.LocationIn(annotations),
		PortIDs:  stock.PortIDs(server),
	}
	if machine != nil {
		record.ServerID = cmp.Or(record.ServerID, stock.ProvidedID(machine))
		record.Token = cmp.Or(record.Token, creates.TokenOf(machine))
	}
	if creates.IsCopy(server) {
		return record
	}

	var hasCreates bool
	record.Creates, hasCreates = creates.Parse(annotations[api.CreatesAnnotation])
	record.SubportIDs = strings.FieldsFunc(annotations[api.SubportsAnnotation], func(r rune) bool { return r == ',' })
	_ = json.Unmarshal([]byte(annotations[api.DeletionAnnotation]), &record.Deletion) // Without it, fewer volumes are deleted.
	record.FailedBuild = failedBuildOf(server)
	if record.FailedBuild.Gone && record.ServerID == record.FailedBuild.Server {
		// Status is written after the annotations, and may still name it.
		record.ServerID = ""
	}
	return migrate(record, hasCreates, server, now, window)
}

// recordedID prefers the annotation, which is written first. But stock writes only status, and may have built another server
// during a rollback. So status wins once the server has served, and over a failed build that was to be replaced.
func recordedID(server *infrav1alpha1.OpenStackServer) string {
	annotated, inStatus := server.Annotations[api.InstanceIDAnnotation], ptr.Deref(server.Status.InstanceID, "")
	if server.Status.Ready || annotated == failedBuildOf(server).Server {
		return cmp.Or(inStatus, annotated)
	}
	return cmp.Or(annotated, inStatus)
}

func failedBuildOf(server *infrav1alpha1.OpenStackServer) (failed plan.FailedBuild) {
	_ = json.Unmarshal([]byte(server.Annotations[api.FailedBuildAnnotation]), &failed) // Without it, no server is replaced.
	return failed
}

// recordAnnotations has "" for those that are to go.
func recordAnnotations(record plan.Record, server *infrav1alpha1.OpenStackServer) map[string]string {
	annotations := map[string]string{
		api.InstanceIDAnnotation:  record.ServerID,
		api.OwnerTokenAnnotation:  record.Token,
		api.ProjectAnnotation:     record.Location.Project,
		api.RegionAnnotation:      record.Location.Region,
		api.SubportsAnnotation:    strings.Join(record.SubportIDs, ","),
		api.DeletionAnnotation:    encode(record.Deletion),
		api.FailedBuildAnnotation: encode(record.FailedBuild),
		api.SweepUntilAnnotation:  "",
	}
	// A server that Candor has only taken over needs no record of attempts.
	_, present := server.Annotations[api.CreatesAnnotation]
	if present || record.ServerID == "" || !record.Creates.Empty() {
		annotations[api.CreatesAnnotation] = record.Creates.String()
	}
	return annotations
}

// encode returns "" for a zero value.
func encode(value any) string {
	if reflect.ValueOf(value).IsZero() {
		return ""
	}
	encoded, _ := json.Marshal(value) // Strings, numbers and times always encode.
	return string(encoded)
}

func saveRecord[A plan.Action](s *subject, ctx context.Context, _ A) error {
	err := s.Patch(ctx, func() {
		s.AddFinalizer()
		kube.Annotate(s.server, recordAnnotations(s.facts.Record, s.server))
	})
	return s.ExplainWrite("update the OpenStackServer", err).Err()
}

func hasFinalizer(server client.Object) bool {
	return controllerutil.ContainsFinalizer(server, infrav1alpha1.OpenStackServerFinalizer)
}
