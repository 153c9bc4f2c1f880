package simulator

import (
	"cmp"
	"net/http"
)

var zones = []string{"az1", "az2"}

type flavor struct {
	resource
	VCPUs      int               `json:"vcpus"`
	RAM        int               `json:"ram"`
	Disk       int               `json:"disk"`
	Ephemeral  int               `json:"OS-FLV-EXT-DATA:ephemeral"`
	Swap       string            `json:"swap"`
	IsPublic   bool              `json:"os-flavor-access:is_public"`
	ExtraSpecs map[string]string `json:"extra_specs"`
}

var flavorKind = kind[*flavor]{
	"/v2.1/flavors", "flavor", "flavors", func(r *region) *table[*flavor] { return &r.flavors },
	func(id string) *reply { return itemNotFound("Flavor %s could not be found.", id) },
}

const impossibleTrait = "trait:HW_CPU_X86_AVX512F"

func (r *region) seedFlavors() {
	r.addFlavor(flavor{resource: resource{Name: Flavor}, VCPUs: 1, RAM: 512, Disk: 1})
	r.addFlavor(flavor{resource: resource{Name: ImpossibleFlavor}, VCPUs: 1, RAM: 512, Disk: 1}).ExtraSpecs[impossibleTrait] = "required"
}

func (r *region) addFlavor(f flavor) *flavor {
	id := f.ID
	f.resource, f.IsPublic, f.ExtraSpecs = r.cloud.newResource(nil, f.Name), true, map[string]string{}
	f.public = true
	if id != "" {
		f.ID = id
	}
	return r.flavors.add(&f)
}

func flavorRoutes() routes {
	all := flavorKind.routes((*call).createFlavor, nil, func(c *call, f *flavor) *reply {
		if !c.isAdmin() {
			return policyForbids("os_compute_api:os-flavor-manage:delete")
		}
		c.flavors.remove(f)
		return done(http.StatusAccepted)
	})
	all["GET /v2.1/flavors/detail"] = all["GET /v2.1/flavors"]
	all["GET /v2.1/flavors/{id}/os-extra_specs"] = flavorKind.with(func(_ *call, f *flavor) *reply {
		return wrapped(http.StatusOK, "extra_specs", f.ExtraSpecs)
	})
	all["POST /v2.1/flavors/{id}/os-extra_specs"] = flavorKind.with(func(c *call, f *flavor) *reply {
		if !c.isAdmin() {
			return policyForbids("os_compute_api:os-flavor-extra-specs:create")
		}
		return cmp.Or(decode(c, "extra_specs", &f.ExtraSpecs), wrapped(http.StatusOK, "extra_specs", f.ExtraSpecs))
	})
	all["GET /v2.1/os-availability-zone"] = listZones
	return all
}

func (c *call) createFlavor() *reply {
	if !c.isAdmin() {
		return policyForbids("os_compute_api:os-flavor-manage:create")
	}
	var asked flavor
	if refusal := decode(c, "flavor", &asked); refusal != nil {
		return refusal
	}
	if len(c.flavors.named(asked.Name)) > 0 {
		return novaError(http.StatusConflict, "Flavor with name %s already exists.", asked.Name)
	}
	return flavorKind.show(http.StatusOK, c.addFlavor(asked))
}

func listZones(*call) *reply {
	type zone struct {
		Name  string          `json:"zoneName"`
		State map[string]bool `json:"zoneState"`
	}
	return wrapped(http.StatusOK, "availabilityZoneInfo", convert(zones, func(name string) zone {
		return zone{name, map[string]bool{"available": true}}
	}))
}
