package drift

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// Server is an OpenStackServer beside its server in Nova.
type Server struct {
	Object *infrav1alpha1.OpenStackServer
	Actual *cloud.Server
}

// History is what Nova says was done to a server.
type History struct {
	// Actions has the latest first. It is empty if Nova does not tell.
	Actions []api.Action
	// Flavors is needed only after a resize.
	Flavors []cloud.Flavor
}

// ReadHistory asks Nova about one server.
func ReadHistory(ctx context.Context, connection *cloud.Connection, id string) (history History, err error) {
	ctx, cancel := context.WithTimeout(ctx, connection.SlowAfter())
	defer cancel()
	history.Actions, err = connection.ServerActions(ctx, id)
	if history.Latest(resize) != nil {
		history.Flavors, _ = connection.Flavors(ctx) // Without them, the message has the flavor's ID.
	}
	return history, err
}

// Latest returns the last action of a name, or nil.
func (h History) Latest(name string) *api.Action {
	if i := slices.IndexFunc(h.Actions, func(a api.Action) bool { return a.Action == name }); i >= 0 {
		return &h.Actions[i]
	}
	return nil
}

// resize is the action after which a History needs its flavors.
const resize = "resize"

// Attribute adds to the findings about volumes who last detached one. It drops them if the server was deleted, which takes its volumes along.
func (h History) Attribute(found []Finding) []Finding {
	found = slices.Clone(found)
	if len(h.Actions) > 0 && h.Actions[0].Action == "delete" {
		return slices.DeleteFunc(found, func(f Finding) bool { return f.Reason == api.VolumeDriftedReason })
	}
	for i, f := range found {
		if f.Reason == api.VolumeDriftedReason && strings.HasSuffix(f.Text, fromItsServer) {
			found[i].Text += byWhom(h.Latest("detach_volume"))
		}
	}
	return found
}

func byWhom(action *api.Action) string {
	if action == nil {
		return ""
	}
	return " (" + action.String() + ")"
}

// SeemsAltered reports whether the flavor or the image is another than the status has. A later look-up
// by name may have found another for the status, so the history has the last word.
func (s Server) SeemsAltered() bool { return s.hasOtherFlavorID() || s.hasOtherImageID() }

func (s Server) resolved() infrav1alpha1.ResolvedServerSpec {
	return ptr.Deref(s.Object.Status.Resolved, infrav1alpha1.ResolvedServerSpec{})
}

func (s Server) wantedFlavorID() string {
	return cmp.Or(s.resolved().FlavorID, ptr.Deref(s.Object.Spec.FlavorID, ""))
}

func (s Server) hasOtherFlavorID() bool { return bothDiffer(s.Actual.FlavorID, s.wantedFlavorID()) }

func (s Server) hasOtherImageID() bool {
	return bothDiffer(s.Actual.ImageID, cmp.Or(s.resolved().ImageID, ptr.Deref(s.Object.Spec.Image.ID, "")))
}

func bothDiffer(has, wanted string) bool { return has != "" && wanted != "" && has != wanted }

// Compare judges the server itself. The history may be empty.
func (s Server) Compare(history History) []Finding {
	var f flaws
	s.compareFlavor(history, &f)
	rebuild := history.Latest("rebuild")
	if s.hasOtherImageID() {
		f.note(rebuild != nil || len(history.Actions) == 0, "was rebuilt from another image, %s%s", cause.Clean(s.Actual.ImageID), byWhom(rebuild))
	} else {
		f.note(rebuild != nil, "was rebuilt%s", byWhom(rebuild))
	}

	// An administrator may write zone:host, or :host.
	zone, _, _ := strings.Cut(ptr.Deref(s.Object.Spec.AvailabilityZone, ""), ":")
	f.note(bothDiffer(s.Actual.Zone, zone), "is in zone %s in place of %s", cause.Clean(s.Actual.Zone), cause.Clean(zone))
	f.noteTags(s.Actual.Tags, s.Object.Spec.Tags)
	for _, item := range s.Object.Spec.ServerMetadata {
		// A value may be a secret.
		value, has := s.Actual.Metadata[item.Key]
		f.note(!has || value != item.Value, "lacks the spec's metadata %q", item.Key)
	}
	return f.of(api.ServerDriftedReason, called("Server", s.Object.Name))
}

func (s Server) compareFlavor(history History, f *flaws) {
	var name string
	if i := slices.IndexFunc(history.Flavors, func(flavor cloud.Flavor) bool { return flavor.ID == s.Actual.FlavorID }); i >= 0 {
		name = history.Flavors[i].Name
	}
	wantedName, resized := ptr.Deref(s.Object.Spec.Flavor, ""), history.Latest(resize)
	other := s.hasOtherFlavorID()
	if s.wantedFlavorID() == "" {
		// The status was lost.
		other = bothDiffer(name, wantedName)
	}
	f.note(other && (resized != nil || len(history.Actions) == 0), "has the flavor %s in place of %s%s",
		cause.Clean(cmp.Or(name, s.Actual.FlavorID)), cause.Clean(cmp.Or(wantedName, s.wantedFlavorID())), byWhom(resized))
}
