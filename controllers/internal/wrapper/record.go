package wrapper

import (
	"context"
	"maps"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/report"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// Record is what a cluster or pool keeps in its annotations.
type Record struct {
	// Token names the namespace too, which a pool's description does not.
	Token    string
	Location cloud.Location
	Creates  creates.Record
}

// loadRecord passes over the annotations of a copy.
func loadRecord(object client.Object) Record {
	annotations := object.GetAnnotations()
	token := annotations[api.OwnerTokenAnnotation]
	if token == "" {
		return Record{Location: cloud.LocationIn(annotations)}
	}
	if !creates.TokenIsFor(token, client.ObjectKeyFromObject(object).String()) {
		return Record{}
	}
	attempts, _ := creates.Parse(annotations[api.CreatesAnnotation]) // Without them, a deletion only waits less.
	return Record{Token: token, Location: cloud.LocationIn(annotations), Creates: attempts}
}

func (r Record) annotations() map[string]string {
	return map[string]string{
		api.OwnerTokenAnnotation: r.Token,
		api.CreatesAnnotation:    r.Creates.String(),
		api.ProjectAnnotation:    r.Location.Project,
		api.RegionAnnotation:     r.Location.Region,
	}
}

func (w *Wrapper) storeRecord(ctx context.Context) *cause.Cause {
	if w.Record.Token == "" {
		return nil
	}
	return w.ExplainWrite("record a create", w.StoreRecord(ctx, w.Record.annotations()))
}

// PatchWithRecord is Patch, and spares the record a write of its own.
func (w *Wrapper) PatchWithRecord(ctx context.Context, change func()) error {
	return w.Patch(ctx, func() {
		change()
		if w.Record.Token != "" {
			kube.Annotate(w.Object, w.Record.annotations())
		}
	})
}

// OthersAnnotations returns all but those of the record.
func OthersAnnotations(object client.Object) map[string]string {
	annotations := maps.Clone(object.GetAnnotations())
	for key := range (Record{}).annotations() {
		delete(annotations, key)
	}
	return annotations
}

// EditedByOthers picks a lost status, and any annotation but the record: with stock, people add one to bring on a reconcile.
func EditedByOthers(before, after client.Object) bool {
	statusLost := len(before.(report.Object).GetConditions()) > 0 && len(after.(report.Object).GetConditions()) == 0
	return statusLost || !maps.Equal(OthersAnnotations(before), OthersAnnotations(after))
}
