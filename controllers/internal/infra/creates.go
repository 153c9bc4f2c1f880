package infra

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/controllers/internal/access"
	"github.com/capo-candor/candor/controllers/internal/attempt"
	"github.com/capo-candor/candor/controllers/internal/kube"
	"github.com/capo-candor/candor/controllers/internal/owner"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
)

// repeatable are the kinds of which the cloud would make a second. It refuses another subnet, rule, listener, pool or monitor.
var repeatable = []cloud.Kind{cloud.NetworkKind, cloud.RouterKind, cloud.SecurityGroupKind, cloud.LoadBalancerKind, cloud.FloatingIPKind}

func targetOf(kind cloud.Kind, name string) string { return string(kind) + "/" + name }

// loadRecord passes over the annotations of a copy. The token names the namespace too, which a pool's description does not.
func (p *pass) loadRecord() {
	annotations := p.object.GetAnnotations()
	switch token := annotations[api.OwnerTokenAnnotation]; {
	case owner.Bound(token, p.key.String()):
		p.token, p.home = token, access.HomeOf(p.object)
		_ = json.Unmarshal([]byte(annotations[api.CreatesAnnotation]), &p.creates) // Without it, a deletion only waits less.
	case token == "":
		p.home = access.HomeOf(p.object)
	}
}

// recordKeys are the annotations that the wrapper writes.
var recordKeys = []string{api.OwnerTokenAnnotation, api.CreatesAnnotation, api.ProjectAnnotation, api.RegionAnnotation}

func (p *pass) annotations() map[string]string {
	return map[string]string{
		api.OwnerTokenAnnotation: p.token, api.CreatesAnnotation: p.creates.String(),
		api.ProjectAnnotation: p.home.Project, api.RegionAnnotation: p.home.Region,
	}
}

// storeRecord keeps the cloud's answers, even from a pass that loses to another writer.
func (p *pass) storeRecord(ctx context.Context) *cause.Cause {
	if p.token == "" {
		return nil
	}
	return p.ExplainWrite("record a create", p.Store.PatchWithRetry(ctx, p.object, p.annotations()))
}

// recordCreate stamps a create and records it before it is sent. It returns the function that takes in the outcome.
func (p *pass) recordCreate(req *http.Request, e exchange) (answered func(error) *cause.Cause, why *cause.Cause) {
	if e.method != http.MethodPost || !slices.Contains(repeatable, e.kind) {
		return func(error) *cause.Cause { return nil }, nil
	}
	// A create that the cloud keeps refusing would otherwise rewrite the object at every try.
	stored, before, formerHome := storedCause(p.object), p.creates, p.home
	retry := p.token != "" && stored != nil && stored.Entry().Kind == cause.Problem && !p.created
	token := cmp.Or(p.token, owner.NewToken(p.key.String()))
	stamp := cloud.Stamp{Owner: token, Attempt: strconv.Itoa(p.creates.Latest + 1)}
	if cluster := kube.ClusterName(p.object); cluster != "" {
		stamp.For = p.key.Namespace + "/" + cluster
	}
	name, err := stampRequest(req, stamp)
	if err != nil {
		return nil, cause.Of(err)
	}
	target := targetOf(e.kind, name)
	repeats := slices.ContainsFunc(p.creates.Unconfirmed, func(c attempt.Create) bool { return c.Target == target })
	p.creates.Open(p.Clock.Now(), target)
	p.token, p.home = token, access.At(p.cloud)
	if !retry {
		if err := p.Store.Patch(req.Context(), p.object, func() { kube.Annotate(p.object, p.annotations()) }); err != nil {
			p.creates, p.home = before, formerHome
			return nil, p.ExplainWrite("record a create", err)
		}
	}
	return func(err error) *cause.Cause {
		p.creates.Answered(target, p.Clock.Now(), err)
		if err == nil && e.kind == cloud.FloatingIPKind {
			p.keepUnconfirmed()
		}
		if err != nil && !cause.MayStillLand(err) {
			// While nothing is made, the user may still correct the project.
			p.home = formerHome
		}
		switch p.created = p.created || err == nil; {
		case err == nil && repeats:
			// This one is about to be used, so it must never pass for the duplicate.
			return p.storeRecord(req.Context())
		case err != nil && retry && !cause.MayStillLand(err):
			p.creates = before
		}
		return nil
	}, nil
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

// noteCrowd has the next pass look at a name of which upstream finds several.
func (p *pass) noteCrowd(e exchange) {
	if name := e.query.Get("name"); e.found > 1 && name != "" && slices.Contains(repeatable, e.kind) {
		p.memory.crowded = append(p.memory.crowded, targetOf(e.kind, name))
	}
}

func (p *pass) stampedOurs(description string) bool {
	return p.token != "" && cloud.StampIn(description).Owner == p.token
}

// unconfirmed reports whether a resource comes from a create whose outcome is not on record.
func (p *pass) unconfirmed(description string) bool {
	return p.stampedOurs(description) && slices.ContainsFunc(p.creates.Unconfirmed, func(c attempt.Create) bool {
		return c.Covers(cloud.StampIn(description).AttemptNumber())
	})
}

// removeDuplicates looks for the results of unconfirmed creates, but for floating IPs. With keepOne it leaves upstream one of each name.
func (p *pass) removeDuplicates(ctx context.Context, keepOne bool) (why *cause.Cause) {
	targets := p.memory.crowded
	for _, c := range p.creates.Unconfirmed {
		targets = append(targets, c.Target)
	}
	p.memory.crowded = nil
	for _, target := range sortedSet(targets) {
		collection, name, _ := strings.Cut(target, "/")
		kind, asked := cloud.Kind(collection), p.Clock.Now()
		if kind == cloud.FloatingIPKind {
			continue
		}
		found, err := p.cloud.Resources(ctx, kind, url.Values{"name": {name}, "project_id": {p.cloud.ProjectID}})
		if err != nil {
			return cause.Of(err)
		}
		spares := p.sparesAmong(found, keepOne)
		p.account(target, asked, found, spares)
		for _, spare := range spares {
			why = cause.FirstProblem(why, p.deleteSpare(ctx, kind, spare))
		}
	}
	return why
}

// sparesAmong is given resources of one name, oldest first. Upstream uses one whose create it saw succeed, or else the first to appear.
func (p *pass) sparesAmong(found []cloud.Resource, keepOne bool) []cloud.Resource {
	spares := slices.Clone(found)
	if keepOne && len(spares) > 0 {
		used := max(slices.IndexFunc(spares, func(r cloud.Resource) bool { return !p.unconfirmed(r.Description) }), 0)
		spares = slices.Delete(spares, used, used+1)
	}
	return slices.DeleteFunc(spares, func(r cloud.Resource) bool {
		evidence := owner.Evidence{Maker: owner.MakerOf(cloud.StampIn(r.Description), p.token, false), OtherProject: p.elsewhere(r)}
		return !evidence.Allows(owner.Delete)
	})
}

// account settles a target's creates whose result is in use or gone, or whose time was up when the look-up began.
func (p *pass) account(target string, asked time.Time, found, spares []cloud.Resource) {
	var open []attempt.Create
	for _, c := range p.creates.Unconfirmed {
		madeIt := func(r cloud.Resource) bool {
			return p.stampedOurs(r.Description) && c.Covers(cloud.StampIn(r.Description).AttemptNumber())
		}
		exists := slices.ContainsFunc(found, madeIt)
		mustGo := slices.ContainsFunc(spares, madeIt) || exists && p.deleting()
		mayLand := (c.Several() || !exists && !c.Found) && asked.Sub(c.At) < p.options.LateCreateWindow
		if c.Target != target || mustGo || mayLand {
			c.Found = c.Found || mustGo
			open = append(open, c)
		}
	}
	p.creates.Unconfirmed = open
}

// deleteSpare returns nil once upstream cannot see the resource any more.
func (p *pass) deleteSpare(ctx context.Context, kind cloud.Kind, spare cloud.Resource) *cause.Cause {
	if !pending(spare.Status) {
		if err := p.cloud.DeleteResource(ctx, kind, spare.ID); err != nil {
			return cause.Of(err).WithDetail("duplicate %s %s", kind.Noun(), spare.ID)
		}
		p.Events.Note(p.object, api.DuplicateRemovedEvent, "Deleted %s %s, a duplicate from a create whose answer was lost.", kind.Noun(), spare.ID)
	}
	if kind != cloud.LoadBalancerKind {
		return nil
	}
	if why := p.judgeBalancer(spare); why != nil && why.Reason == api.LoadBalancerOverdueReason {
		return why
	}
	return cause.New(api.WaitingForLoadBalancerReason, "Waiting for Octavia to delete a duplicate of the API load balancer").RetryIn(p.options.PollInterval)
}
