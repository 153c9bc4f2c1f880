package wrapper

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/creates"
)

// repeatable are the kinds of which the cloud would make a second. It refuses another subnet, rule, listener, pool or monitor.
var repeatable = []cloud.Kind{cloud.NetworkKind, cloud.RouterKind, cloud.SecurityGroupKind, cloud.LoadBalancerKind, cloud.FloatingIPKind}

func targetOf(kind cloud.Kind, name string) string { return string(kind) + "/" + name }

// SplitTarget returns the kind and the name that a create asks for.
func SplitTarget(target string) (cloud.Kind, string) {
	kind, name, _ := strings.Cut(target, "/")
	return cloud.Kind(kind), name
}

// pendingCreate is one of upstream's that is about to be sent.
type pendingCreate struct {
	target string
	// before is the record without it.
	before Record
	// unstored is set if the record has it only in memory.
	unstored bool
}

// beginCreate stamps a create, and records it before it is sent.
func (w *Wrapper) beginCreate(req *http.Request, kind cloud.Kind) (pendingCreate, *cause.Cause) {
	token := cmp.Or(w.Record.Token, creates.NewToken(w.Key.String()))
	stamp := cloud.Stamp{Owner: token, Attempt: strconv.Itoa(w.Record.Creates.Latest + 1)}
	if cluster := kube.ClusterName(w.Object); cluster != "" {
		stamp.For = w.Key.Namespace + "/" + cluster
	}
	name, err := stampRequest(req, stamp)
	if err != nil {
		return pendingCreate{}, cause.Of(err)
	}

	// A create that the cloud keeps refusing would otherwise rewrite the object at every try.
	create := pendingCreate{target: targetOf(kind, name), before: w.Record, unstored: w.wasRefused && w.Record.Token != ""}
	w.Record = Record{Token: token, Location: w.Cloud.Location(), Creates: w.Record.Creates.Open(w.Clock.Now(), create.target)}
	if create.unstored {
		return create, nil
	}
	if err := w.Patch(req.Context(), func() { kube.Annotate(w.Object, w.Record.annotations()) }); err != nil {
		w.Record.Creates, w.Record.Location = create.before.Creates, create.before.Location
		return pendingCreate{}, w.ExplainWrite("record a create", err)
	}
	return create, nil
}

// endCreate takes in the outcome.
func (w *Wrapper) endCreate(ctx context.Context, create pendingCreate, err error) *cause.Cause {
	attempts := w.Record.Creates
	if err == nil && create.target == addressTarget {
		w.Record.Creates = attempts.Tell(creates.Unused, attempts.Latest, addressTarget)
	} else {
		w.Record.Creates = attempts.Answered(create.target, w.Clock.Now(), err)
	}

	switch {
	case err == nil:
		w.wasRefused = false
		if len(create.before.Creates.For(create.target).Unconfirmed) > 0 {
			// An earlier one may yet land. This one is about to be used, so it must never pass for the duplicate.
			return w.storeRecord(ctx)
		}
	case !cause.MayStillLand(err):
		// While nothing is made, the user may still correct the project.
		w.Record.Location = create.before.Location
		if create.unstored {
			w.Record.Creates = create.before.Creates
		}
	}
	return nil
}

// stampRequest adds the stamp to the description in a create's body, and returns the name there.
func stampRequest(req *http.Request, stamp cloud.Stamp) (name string, err error) {
	var body map[string]map[string]any
	if err := json.NewDecoder(req.Body).Decode(&body); err != nil {
		return "", err
	}
	for _, fields := range body {
		description, _ := fields["description"].(string)
		fields["description"] = strings.TrimSpace(stamp.AppendTo(description))
		name, _ = fields["name"].(string)
	}
	encoded, err := json.Marshal(body)
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(encoded)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(encoded)), int64(len(encoded))
	return name, err
}

func (w *Wrapper) stampedOurs(stamp cloud.Stamp) bool {
	return w.Record.Token != "" && stamp.Owner == w.Record.Token
}

func (w *Wrapper) madeBy(c creates.Create, stamp cloud.Stamp) bool {
	return w.stampedOurs(stamp) && c.Covers(stamp.AttemptNumber())
}

// IsUnconfirmed reports whether a stamp is that of a create whose outcome is not on record.
func (w *Wrapper) IsUnconfirmed(stamp cloud.Stamp) bool {
	return slices.ContainsFunc(w.Record.Creates.Unconfirmed, func(c creates.Create) bool { return w.madeBy(c, stamp) })
}

// Result is a resource that a look-up for a target has found.
type Result struct {
	Stamp cloud.Stamp
	// Unused is set if nothing needs it yet.
	Unused bool
}

// NoteResults hands a look-up for one target, which began at a given time, to the rule that settles creates.
func (w *Wrapper) NoteResults(target string, asked time.Time, results []Result) {
	w.Record.Creates = w.Record.Creates.Settle(asked, w.Timers.LateCreateWindow, func(c creates.Create) creates.Finding {
		own := slices.DeleteFunc(slices.Clone(results), func(r Result) bool { return !w.madeBy(c, r.Stamp) })
		switch {
		case c.Target != target:
			return creates.NoNews
		case len(own) == 0:
			return creates.Missing
		case w.Deleting(), slices.ContainsFunc(own, func(r Result) bool { return r.Unused }):
			return creates.Unused
		default:
			return creates.Accounted
		}
	})
}

// DeleteDuplicate deletes what a create has made in vain.
func (w *Wrapper) DeleteDuplicate(ctx context.Context, kind cloud.Kind, id string) *cause.Cause {
	if err := w.Cloud.DeleteResource(ctx, kind, id); err != nil {
		return cause.Of(err).WithDetail("duplicate %s %s", kind.Noun(), id)
	}
	w.Events.Note(w.Object, api.DuplicateRemovedEvent, "Deleted %s %s, a duplicate from a create whose answer was lost.", kind.Noun(), id)
	return nil
}
