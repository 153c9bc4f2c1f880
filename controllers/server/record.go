package server

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/resolve"
)

// writer stores the changes that a pass makes to its object.
type writer interface {
	Patch(ctx context.Context, object client.Object, change func()) error
	PatchWithRetry(ctx context.Context, object client.Object, annotations map[string]string) error
	UpdateStatus(ctx context.Context, object client.Object) error
}

// record is what the object keeps in annotations, which unlike status survive a move.
type record struct {
	// id is "" if no server is known to have been made.
	id, token string
	home      access.Home
	creates   attempt.Record
	deletion  deletionRecord
	// subports are those of deleted trunks. Nothing else tells that they were the machine's.
	subports []string
	failed   failedBuild
	// action is what somebody did to stop, delete or lock the server, while that is the cause.
	action api.Action
}

// failedBuild is zero unless the server is being built again.
type failedBuild struct {
	// Server is stored before it is deleted, so that its absence is not taken for a loss. Gone is set once it is absent.
	Server string    `json:"server,omitempty"`
	Gone   bool      `json:"gone,omitempty"`
	Fault  string    `json:"fault,omitempty"`
	Count  int       `json:"count,omitempty"`
	At     time.Time `json:"at,omitzero"`
}

// deletionRecord holds the times from which a deletion's deadlines count.
type deletionRecord struct {
	// Launched and Volumes, which go with the server, are stored just before Nova is asked. Afterwards nothing tells.
	Launched bool     `json:"launched,omitempty"`
	Volumes  []string `json:"volumes,omitempty"`
	// ServerAsked is when Nova first accepted the deletion, and ServerAskedLast when it last did.
	ServerAsked     time.Time `json:"serverAsked,omitzero"`
	ServerAskedLast time.Time `json:"serverAskedLast,omitzero"`
	// CleanupBegan is when volumes or sub-ports were first found to have outlived the server.
	CleanupBegan time.Time `json:"cleanupBegan,omitzero"`
	// VolumesAsked is when Cinder last answered each volume's deletion.
	VolumesAsked map[string]time.Time `json:"volumesAsked,omitempty"`
}

// The targets of creates.
const serverTarget = "server"

func portTarget(i int) string           { return "port/" + strconv.Itoa(i) }
func volumeTarget(device string) string { return "volume/" + device }

// loadRecord is given the owning machine, or nil.
func loadRecord(object *infrav1alpha1.OpenStackServer, machine *infrav1.OpenStackMachine, now time.Time, window time.Duration) record {
	r := record{id: recordedID(object), token: owner.Token(object), home: access.HomeOf(object)}
	if machine != nil {
		r.id, r.token = cmp.Or(r.id, kube.ProvidedID(machine)), cmp.Or(r.token, owner.Token(machine))
	}
	var recorded bool
	if r.creates, recorded = attempt.Load(object); owner.Copied(object) {
		return r
	}
	_ = json.Unmarshal([]byte(object.Annotations[api.DeletionAnnotation]), &r.deletion)  // Without it, fewer volumes are deleted.
	_ = json.Unmarshal([]byte(object.Annotations[api.FailedBuildAnnotation]), &r.failed) // Without it, no server is replaced.
	_ = json.Unmarshal([]byte(object.Annotations[api.LastActionAnnotation]), &r.action)  // It only informs.
	if r.failed.Gone && r.id == r.failed.Server {
		// Status is written after the annotations, and may still name it.
		r.id = ""
	}
	r.subports = strings.FieldsFunc(object.Annotations[api.SubportsAnnotation], func(r rune) bool { return r == ',' })

	// Stock and format 1 record no attempts. A refusal in status shows that theirs have ended, and one look-up settles those.
	stored, givenUp := report.CauseIn(object, api.ReadyCondition), object.Status.InstanceState != nil && object.Status.InstanceID == nil
	sweepUntil, err := time.Parse(time.RFC3339, object.Annotations[api.SweepUntilAnnotation])
	switch {
	case err == nil:
		r.creates.Add(attempt.Unknown, sweepUntil.Add(-window), allTargets(object)...)
	case r.id != "" || !hasFinalizer(object) || recorded && !givenUp:
	case givenUp || stored != nil && stored.Entry().Kind == cause.Problem:
		r.creates.Add(attempt.Unknown, now.Add(-window), allTargets(object)...)
	default:
		r.creates.Add(attempt.Unknown, now, allTargets(object)...)
	}
	return r
}

func allTargets(object *infrav1alpha1.OpenStackServer) (targets []string) {
	for i := range object.Spec.Ports {
		targets = append(targets, portTarget(i))
	}
	for _, volume := range resolve.Volumes(object.Name, &object.Spec) {
		targets = append(targets, volumeTarget(volume.Device))
	}
	return append(targets, serverTarget)
}

func (r record) annotations(object client.Object) map[string]string {
	annotations := map[string]string{
		api.InstanceIDAnnotation: r.id, api.OwnerTokenAnnotation: r.token, api.ProjectAnnotation: r.home.Project, api.RegionAnnotation: r.home.Region,
		api.DeletionAnnotation: encode(r.deletion), api.SubportsAnnotation: strings.Join(r.subports, ","), api.SweepUntilAnnotation: "",
		api.FailedBuildAnnotation: encode(r.failed), api.LastActionAnnotation: encode(r.action),
	}
	// A server that Candor has only taken over needs no record of attempts.
	if _, present := object.GetAnnotations()[api.CreatesAnnotation]; present || r.id == "" || !r.creates.Empty() {
		annotations[api.CreatesAnnotation] = r.creates.String()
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

// takeOwnership stores the finalizer and the record, at the version that was read. It precedes every cloud write.
func (p *pass) takeOwnership(ctx context.Context) *cause.Cause {
	if status := p.stored.Status; !hasFinalizer(p.server) && len(status.Conditions) > 0 && (status.Resolved == nil || status.Resources == nil) {
		// Stock's deletion of such an object would panic, so status goes first.
		p.goOn = true
		return report.Provisioning()
	}
	if p.home = access.At(p.cloud); p.token == "" {
		p.token = owner.NewToken(p.key.Name)
	}
	return p.ExplainWrite("update the OpenStackServer", p.writer.Patch(ctx, p.server, func() {
		controllerutil.AddFinalizer(p.server, infrav1alpha1.OpenStackServerFinalizer)
		kube.Annotate(p.server, p.annotations(p.server))
	}))
}

// madeNothing reports whether the object can go without a look at the cloud.
func (r record) madeNothing(object *infrav1alpha1.OpenStackServer) bool {
	return r.id == "" && r.creates.Empty() && r.home == access.Home{} && len(recordedPorts(object)) == 0
}

func hasFinalizer(object client.Object) bool {
	return controllerutil.ContainsFinalizer(object, infrav1alpha1.OpenStackServerFinalizer)
}

func recordedPorts(object *infrav1alpha1.OpenStackServer) (ids []string) {
	if resources := object.Status.Resources; resources != nil {
		for _, port := range resources.Ports {
			ids = append(ids, port.ID)
		}
	}
	return ids
}
