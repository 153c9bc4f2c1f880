package simulator

import (
	"encoding/json"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

const unlimited = -1

// quotas maps the resource names of one service to limits or to usage.
type quotas map[string]int

type quotaKey struct{ service, projectID string }

var defaultQuotas = map[string]quotas{
	nova: {"instances": 10, "cores": 20, "ram": 51200, "key_pairs": 100, "metadata_items": 128, "server_groups": 10, "server_group_members": 10},
	neutron: {"network": 100, "subnet": 100, "port": 500, "router": 10, "floatingip": 50, "security_group": 10,
		"security_group_rule": 100, "trunk": unlimited, "subnetpool": unlimited, "rbac_policy": 10},
	cinder:  {"volumes": 10, "snapshots": 10, "gigabytes": 1000, "per_volume_gigabytes": unlimited, "backups": 10, "backup_gigabytes": 1000, "groups": 10},
	octavia: {"load_balancer": unlimited, "listener": unlimited, "pool": unlimited, "member": unlimited, "health_monitor": unlimited},
}

func (r *region) limits(service, projectID string) quotas {
	key := quotaKey{service, projectID}
	if r.quotas[key] == nil {
		r.quotas[key] = maps.Clone(defaultQuotas[service])
	}
	return r.quotas[key]
}

func (r *region) liftQuotas(p *Project) {
	for service := range defaultQuotas {
		limits := r.limits(service, p.ID)
		for name := range limits {
			if name != "metadata_items" {
				limits[name] = unlimited
			}
		}
	}
}

// exceeds reports whether total is more than the named limit allows.
func (q quotas) exceeds(name string, total int) bool { return q[name] != unlimited && total > q[name] }

// quotaRoutes serves the limits of the project in the path, which only an admin may change.
func quotaRoutes(path, key string, updated, reset int, show handler, forbidden *reply) routes {
	return routes{
		"GET " + path: readableQuota(show, forbidden),
		"PUT " + path: func(c *call) *reply {
			if !c.isAdmin() {
				return forbidden
			}
			if refusal := c.changeLimits(key); refusal != nil {
				return refusal
			}
			return wrapped(updated, key, c.limits(c.service, c.id()))
		},
		"DELETE " + path: func(c *call) *reply {
			if !c.isAdmin() {
				return forbidden
			}
			delete(c.quotas, quotaKey{c.service, c.id()})
			return done(reset)
		},
	}
}

func readableQuota(show handler, forbidden *reply) handler {
	return func(c *call) *reply {
		if c.id() != c.project.ID && !c.isAdmin() {
			return forbidden
		}
		return show(c)
	}
}

var octaviaQuotaAliases = strings.NewReplacer("loadbalancer", "load_balancer", "healthmonitor", "health_monitor")

func (c *call) changeLimits(key string) *reply {
	var asked map[string]json.RawMessage
	if refusal := decode(c, key, &asked); refusal != nil {
		return refusal
	}
	limits := maps.Clone(c.limits(c.service, c.id()))
	for name, raw := range asked {
		name = octaviaQuotaAliases.Replace(name)
		if _, known := limits[name]; !known {
			continue
		}
		limit, err := strconv.Atoi(string(raw))
		if err != nil || limit < unlimited {
			return c.invalid("Invalid input for field/attribute %s. Value: %s.", name, raw)
		}
		if c.service == nova && string(asked["force"]) != "true" && limit != unlimited {
			if used := c.computeUsage(c.id())[name]; limit < used {
				return badRequest("Quota limit %d for %s must be greater than or equal to already used and reserved %d.", limit, name, used)
			}
		}
		limits[name] = limit
	}
	c.quotas[quotaKey{c.service, c.id()}] = limits
	return nil
}

// quotaSet answers as Nova and Cinder do, with the project's ID among the limits.
func (c *call) quotaSet(usage quotas) *reply {
	set := map[string]json.RawMessage{"id": encode(c.id())}
	for name, limit := range c.limits(c.service, c.id()) {
		set[name] = encode(limit)
		if usage != nil {
			set[name] = encode(quotas{"limit": limit, "in_use": usage[name], "reserved": 0})
		}
	}
	return wrapped(http.StatusOK, "quota_set", set)
}

func absoluteLimits(absolute quotas) *reply {
	return wrapped(http.StatusOK, "limits", struct {
		Rate     []string `json:"rate"`
		Absolute quotas   `json:"absolute"`
	}{[]string{}, absolute})
}

func (r *region) computeUsage(projectID string) quotas {
	instances, cores, ram := 0, 0, 0
	for _, s := range r.servers.byProject[projectID] {
		// A server counts only once the conductor has made its record, which is why that checks again.
		if s.live() && s.scheduled {
			instances, cores, ram = instances+1, cores+s.flavor.VCPUs, ram+s.flavor.RAM
		}
	}
	return quotas{"instances": instances, "cores": cores, "ram": ram, "server_groups": r.groups.count(projectID)}
}

func computeQuotaRoutes() routes {
	const path = "/v2.1/os-quota-sets/{id}"
	all := quotaRoutes(path, "quota_set", http.StatusOK, http.StatusAccepted,
		func(c *call) *reply { return c.quotaSet(nil) }, policyForbids("os_compute_api:os-quota-sets:update"))
	all["GET "+path+"/detail"] = readableQuota(func(c *call) *reply { return c.quotaSet(c.computeUsage(c.id())) },
		policyForbids("os_compute_api:os-quota-sets:detail"))
	all["GET /v2.1/limits"] = func(c *call) *reply {
		id := c.ownerFor(c.query.Get("tenant_id")).ID
		limits, used := c.limits(nova, id), c.computeUsage(id)
		return absoluteLimits(quotas{
			"maxTotalInstances": limits["instances"], "maxTotalCores": limits["cores"], "maxTotalRAMSize": limits["ram"],
			"maxServerMeta": limits["metadata_items"], "maxTotalKeypairs": limits["key_pairs"],
			"maxServerGroups": limits["server_groups"], "maxServerGroupMembers": limits["server_group_members"],
			"totalInstancesUsed": used["instances"], "totalCoresUsed": used["cores"], "totalRAMUsed": used["ram"],
			"totalServerGroupsUsed": used["server_groups"],
		})
	}
	return all
}

func (r *region) volumeUsage(projectID string) quotas {
	gigabytes := 0
	for _, v := range r.volumes.byProject[projectID] {
		gigabytes += v.Size
	}
	for _, s := range r.snapshots.byProject[projectID] {
		gigabytes += s.Size
	}
	return quotas{"volumes": r.volumes.count(projectID), "snapshots": r.snapshots.count(projectID), "gigabytes": gigabytes}
}

func volumeQuotaRoutes() routes {
	all := quotaRoutes("/v3/os-quota-sets/{id}", "quota_set", http.StatusOK, http.StatusOK, func(c *call) *reply {
		if c.flag("usage") {
			return c.quotaSet(c.volumeUsage(c.id()))
		}
		return c.quotaSet(nil)
	}, policyForbids("volume_extension:quotas:update"))
	all["GET /v3/limits"] = func(c *call) *reply {
		limits, used := c.limits(cinder, c.project.ID), c.volumeUsage(c.project.ID)
		return absoluteLimits(quotas{
			"maxTotalVolumes": limits["volumes"], "maxTotalSnapshots": limits["snapshots"], "maxTotalVolumeGigabytes": limits["gigabytes"],
			"maxTotalBackups": limits["backups"], "maxTotalBackupGigabytes": limits["backup_gigabytes"],
			"totalVolumesUsed": used["volumes"], "totalSnapshotsUsed": used["snapshots"], "totalGigabytesUsed": used["gigabytes"],
			"totalBackupsUsed": 0, "totalBackupGigabytesUsed": 0,
		})
	}
	return all
}

func (r *region) networkUsage(id string) quotas {
	return quotas{
		"network": r.networks.count(id), "subnet": r.subnets.count(id), "port": r.ports.count(id), "router": r.routers.count(id),
		"floatingip": r.floatingIPs.count(id), "security_group": r.securityGroups.count(id), "security_group_rule": r.rules.count(id),
		"trunk": r.trunks.count(id),
	}
}

// checkNetworkQuota refuses one more of the named resource if there is no room.
func (r *region) checkNetworkQuota(owner *Project, name string) *reply {
	if r.limits(neutron, owner.ID).exceeds(name, r.networkUsage(owner.ID)[name]+1) {
		return neutronError(http.StatusConflict, "OverQuota", "Quota exceeded for resources: ['%s'].", name)
	}
	return nil
}

func showLimits(c *call) *reply { return wrapped(http.StatusOK, "quota", c.limits(c.service, c.id())) }

func networkQuotaRoutes() routes {
	const path = "/v2.0/quotas/{id}"
	forbidden := neutronForbids("rule:update_quota")
	all := quotaRoutes(path, "quota", http.StatusOK, http.StatusNoContent, showLimits, forbidden)
	details := readableQuota(func(c *call) *reply {
		set, used := map[string]quotas{}, c.networkUsage(c.id())
		for name, limit := range c.limits(neutron, c.id()) {
			set[name] = quotas{"limit": limit, "used": used[name], "reserved": 0}
		}
		return wrapped(http.StatusOK, "quota", set)
	}, forbidden)
	all["GET "+path+"/details"], all["GET "+path+"/details.json"] = details, details
	return all
}

func balancerQuotaRoutes() routes {
	all := quotaRoutes("/v2/lbaas/quotas/{id}", "quota", http.StatusAccepted, http.StatusAccepted, showLimits, octaviaForbids())
	// gophercloud leaves out "lbaas".
	maps.Copy(all, quotaRoutes("/v2/quotas/{id}", "quota", http.StatusAccepted, http.StatusAccepted, showLimits, octaviaForbids()))
	return all
}
