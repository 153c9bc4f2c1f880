package simulator

import (
	"cmp"
	"net/http"
	"slices"
)

const octaviaTime = "2006-01-02T15:04:05"

type octaviaResource struct {
	resource
	ProjectID          string   `json:"project_id"`
	Description        string   `json:"description"`
	ProvisioningStatus string   `json:"provisioning_status"`
	OperatingStatus    string   `json:"operating_status"`
	AdminStateUp       bool     `json:"admin_state_up"`
	Tags               []string `json:"tags"`
	CreatedAt          string   `json:"created_at"`
	UpdatedAt          nullable `json:"updated_at"`

	// balancer is the one that the resource is, or is part of.
	balancer *balancer
}

func (o *octaviaResource) part() *octaviaResource { return o }

type octaviaRow interface {
	row
	part() *octaviaResource
}

func (o *octaviaResource) initialize(owner *Project, b *balancer) {
	o.resource, o.ProjectID, o.balancer = owner.cloud.newResource(owner, o.Name), owner.ID, b
	o.ProvisioningStatus, o.OperatingStatus, o.AdminStateUp = "PENDING_CREATE", "OFFLINE", true
	o.Tags, o.CreatedAt = orEmpty(o.Tags), owner.stamp(octaviaTime)
}

func octaviaForbids() *reply {
	return octaviaError(http.StatusForbidden, "Policy does not allow this request to be performed.")
}

func octaviaNotFound(noun string) func(id string) *reply {
	return func(id string) *reply { return octaviaError(http.StatusNotFound, "%s %s not found.", noun, id) }
}

func (c *call) checkBalancerRole() *reply {
	if c.service == octavia && !c.isAdmin() && !slices.Contains(c.token.roles, "load-balancer_member") {
		return octaviaForbids()
	}
	return nil
}

func (r *region) checkBalancerQuota(owner *Project, name, noun string, used int) *reply {
	if r.limits(octavia, owner.ID).exceeds(name, used+1) {
		return octaviaError(http.StatusForbidden, "Quota has been met for resources: %s", noun)
	}
	return nil
}

func immutable(noun, id string) *reply {
	return octaviaError(http.StatusConflict, "%s %s is immutable and cannot be updated.", noun, id)
}

func (b *balancer) checkMutable() *reply {
	if b.ProvisioningStatus != "ACTIVE" {
		return immutable("Load Balancer", b.ID)
	}
	return nil
}

// provision keeps the load balancer immutable until a change to one of its parts
// is done. A status that a test has set meanwhile stays.
func (o *octaviaResource) provision(status string, stuck *bool, finish func()) {
	b := o.balancer
	b.ProvisioningStatus, b.UpdatedAt = "PENDING_UPDATE", nullable(o.owner.stamp(octaviaTime))
	o.ProvisioningStatus = status
	end := func() {
		if o.ProvisioningStatus == status {
			o.ProvisioningStatus = "ACTIVE"
			finish()
		}
		if b.ProvisioningStatus == "PENDING_UPDATE" {
			b.ProvisioningStatus = "ACTIVE"
		}
		b.region.syncHealthPorts(o.owner)
	}
	o.owner.cloud.after(o.owner.settings.BalancerTime, func() {
		o.owner.unless(&o.owner.settings.StuckBalancers, func() { o.owner.unless(stuck, end) })
	})
}

func addPart[T octaviaRow](c *call, k kind[T], b *balancer, item T) *reply {
	item.part().initialize(b.owner, b)
	item.part().provision("PENDING_CREATE", new(bool), func() {})
	return k.show(http.StatusCreated, k.table(c.region).add(item))
}

// updatePart lays the request over the stored item.
func updatePart[T octaviaRow](c *call, k kind[T], item T) *reply {
	o := item.part()
	if refusal := o.balancer.checkMutable(); refusal != nil {
		return refusal
	}
	var asked struct {
		AllowedCIDRs []string `json:"allowed_cidrs"`
	}
	if refusal := cmp.Or(decode(c, k.singular, &asked), o.balancer.checkAllowedCIDRs(asked.AllowedCIDRs)); refusal != nil {
		return refusal
	}
	var refusal *reply
	k.table(c.region).change(item, func() {
		id := o.ID
		refusal = decode(c, k.singular, &item)
		o.ID = id
	})
	if refusal != nil {
		return refusal
	}
	o.provision("PENDING_UPDATE", new(bool), func() {})
	return k.show(http.StatusOK, item)
}

func partRoutes[T octaviaRow](k kind[T], create handler, remove func(*region, T)) routes {
	update := func(c *call, item T) *reply { return updatePart(c, k, item) }
	return k.routes(create, update, func(c *call, item T) *reply {
		if refusal := item.part().balancer.checkMutable(); refusal != nil {
			return refusal
		}
		item.part().provision("PENDING_DELETE", new(bool), func() { remove(c.region, item) })
		return done(http.StatusNoContent)
	})
}
