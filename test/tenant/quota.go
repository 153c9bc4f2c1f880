package tenant

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"
)

// Quota is one limit of a project.
type Quota struct {
	service service
	name    string
}

// Unlimited lifts a quota.
const Unlimited = -1

type service int

const (
	nova service = iota
	neutron
	cinder
	octavia
)

// The quotas that a test can set.
var (
	Instances          = Quota{nova, "instances"}
	Cores              = Quota{nova, "cores"}
	RAM                = Quota{nova, "ram"}
	ServerGroups       = Quota{nova, "server_groups"}
	ServerGroupMembers = Quota{nova, "server_group_members"}
	Ports              = Quota{neutron, "port"}
	FloatingIPs        = Quota{neutron, "floatingip"}
	Networks           = Quota{neutron, "network"}
	Subnets            = Quota{neutron, "subnet"}
	Routers            = Quota{neutron, "router"}
	SecurityGroups     = Quota{neutron, "security_group"}
	SecurityGroupRules = Quota{neutron, "security_group_rule"}
	LoadBalancers      = Quota{octavia, "load_balancer"}
	Volumes            = Quota{cinder, "volumes"}
	Gigabytes          = Quota{cinder, "gigabytes"}
	Members            = Quota{octavia, "member"}
)

// quotaAPI is where a service keeps one project's quotas. The four differ in nothing else.
type quotaAPI struct {
	client    *gophercloud.ServiceClient
	path, key string
}

func (p *Project) quotaAPIs() map[service]quotaAPI {
	apis := map[service]quotaAPI{
		nova:    {p.Admin.Compute, "os-quota-sets", "quota_set"},
		neutron: {p.Admin.Network, "quotas", "quota"},
	}
	if p.Admin.Volume != nil {
		apis[cinder] = quotaAPI{p.Admin.Volume, "os-quota-sets", "quota_set"}
	}
	if p.Admin.LoadBalancer != nil {
		apis[octavia] = quotaAPI{p.Admin.LoadBalancer, "lbaas/quotas", "quota"}
	}
	return apis
}

// SetQuota sets a limit. Nova and Cinder refuse one below what is in use.
func (p *Project) SetQuota(ctx context.Context, quota Quota, limit int) error {
	return p.setQuotas(ctx, quota.service, map[string]int{quota.name: limit})
}

func (p *Project) setQuotas(ctx context.Context, of service, limits map[string]int) error {
	api, offered := p.quotaAPIs()[of]
	if !offered {
		return fmt.Errorf("setting quotas %v: the cloud lacks the service", limits)
	}
	values := map[string]any{}
	for name, limit := range limits {
		values[name] = limit
	}
	if of == neutron {
		values["force"] = true // Newer releases refuse a limit below what is in use.
	}
	body := map[string]any{api.key: values}
	options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusAccepted}}
	response, err := api.client.Put(ctx, api.client.ServiceURL(api.path, p.ID), body, nil, options)
	if err != nil {
		return fmt.Errorf("setting quotas %v: %w", limits, err)
	}
	return response.Body.Close()
}

func (p *Project) liftQuotas(ctx context.Context) error {
	for of := range p.quotaAPIs() {
		limits := map[string]int{}
		for _, quota := range []Quota{Instances, Cores, RAM, ServerGroupMembers, Ports, FloatingIPs, Volumes, Gigabytes, Members} {
			if quota.service == of {
				limits[quota.name] = Unlimited
			}
		}
		if err := p.setQuotas(ctx, of, limits); err != nil {
			return err
		}
	}
	return nil
}

// forgetQuotas removes the project's rows, which would otherwise outlive it.
func (p *Project) forgetQuotas(ctx context.Context) (err error) {
	for _, api := range p.quotaAPIs() {
		options := &gophercloud.RequestOpts{OkCodes: []int{http.StatusOK, http.StatusAccepted, http.StatusNoContent}}
		response, failure := api.client.Delete(ctx, api.client.ServiceURL(api.path, p.ID), options)
		if failure == nil {
			failure = response.Body.Close()
		}
		err = errors.Join(err, ignoreNotFound(failure))
	}
	return err
}
