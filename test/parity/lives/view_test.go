package lives

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/simulator"
)

// revisionKey is the metadata by which a server shows which spec it was built from.
const revisionKey = "revision"

// view is what there is after a step.
type view struct {
	// resources are the cloud's, and objects the management cluster's, by label.
	resources, objects map[string]*resource
	// ready has the labels of the clusters and machines that are Ready, and lapses of those that lost it during the step.
	ready     map[string]bool
	lapses    map[string]string
	deletions map[string]deletion
	// claims are those that InSync began to make during the step.
	claims []claim
	// deleting is set while a cluster's deletion is under way.
	deleting bool
	// leftBehind has the LeftBehind Warnings so far.
	leftBehind string
	// trace tells a person what the provider wrote during the step, and what the objects say.
	trace string

	// labels has the label for each ID and IP address.
	labels map[string]string
}

type resource struct {
	id, name, address string
	// group is the ID of a rule's security group.
	group string
	// place is the ID of what it is attached to.
	place string
	// fields are what is compared, with labels in place of IDs and addresses.
	fields record
	// precious is set if a person made it, has changed it or counts on it.
	precious bool
	// leaving is set while Octavia deletes it.
	leaving bool
}

type deletion struct {
	ended bool
	took  time.Duration
}

func (v *view) byID(id string) *resource { return v.resources[v.labels[id]] }

// look adds a view. A label tells a resource's name or present use, since IDs and addresses differ between the plays.
func (r *run) look(hurried bool) {
	v := &view{resources: map[string]*resource{}, objects: map[string]*resource{}, ready: map[string]bool{}, labels: map[string]string{}, deletions: r.deletions}
	r.witness.testify(v)
	r.lookAtSnapshots(v)
	r.lookAtOctavia(v)
	r.lookAtNeutron(v)
	r.lookAtObjects(v)
	for _, all := range []map[string]*resource{v.resources, v.objects} {
		for _, found := range all {
			for name, value := range found.fields {
				found.fields[name] = v.canonical(value)
			}
		}
	}
	v.trace += r.writes(v, !hurried)
	r.views = append(r.views, v)
}

// note adds a resource with some of its fields.
func (r *run) note(v *view, kind, name string, from record, fields ...string) *resource {
	found := &resource{id: from.text("id"), name: from.text("name"), fields: record{}, leaving: from.text("provisioning_status") == "PENDING_DELETE"}
	for _, field := range fields {
		found.fields[field] = from[field]
	}
	as := cmp.Or(r.own[found.id], label(kind, name))
	for n := 2; v.resources[as] != nil; n++ {
		as = label(kind, fmt.Sprint(name, " #", n))
	}
	found.precious = r.own[found.id] != "" || r.kept.Has(found.id) || len(r.views) == 0 || r.views[0].byID(found.id) != nil
	v.resources[as], v.labels[found.id] = found, as
	return found
}

func (r *run) noteAll(v *view, kind string, service *gophercloud.ServiceClient, path, key string, fields ...string) []record {
	all := r.list(service, path, key)
	for _, found := range all {
		r.note(v, kind, found.text("name"), found, fields...)
	}
	return all
}

func (r *run) lookAtSnapshots(v *view) {
	own, other := r.knobs.Snapshot(), r.strangerKnobs.Snapshot()
	for _, s := range own.Servers {
		r.note(v, "server", s.Name, record{"id": s.ID, "name": s.Name, revisionKey: s.Metadata[revisionKey], "flavor": s.Flavor}, revisionKey, "flavor")
	}
	for _, g := range own.ServerGroups {
		r.note(v, "server group", groupState(g, own.Servers), record{"id": g.ID, "name": g.Name})
	}
	for _, volume := range own.Volumes {
		r.note(v, "volume", volume.Name, record{"id": volume.ID, "name": volume.Name}).place = strings.Join(volume.ServerIDs, "")
	}
	for _, m := range own.Members {
		r.note(v, "member", m.Name, record{"id": m.ID, "name": m.Name, "address": m.Address, "pool": m.PoolID, "provisioning_status": m.Status}, "address", "pool")
	}
	astray := slices.Concat(other.Networks, other.Routers, other.LoadBalancers, other.SecurityGroups)
	for _, ip := range other.FloatingIPs {
		astray = append(astray, ip.Resource)
	}
	for _, found := range slices.DeleteFunc(astray, func(found simulator.Resource) bool { return found.Name == "default" }) {
		r.note(v, "in another project", found.Name, record{"id": found.ID, "name": found.Name})
	}
}

func (r *run) lookAtOctavia(v *view) {
	octavia := r.project.LoadBalancer
	r.noteAll(v, "load balancer", octavia, "lbaas/loadbalancers", "loadbalancers", "vip_subnet_id", "provider", "availability_zone", "tags")
	r.noteAll(v, "listener", octavia, "lbaas/listeners", "listeners", "protocol_port", "allowed_cidrs", "default_pool_id", "tags")
	r.noteAll(v, "pool", octavia, "lbaas/pools", "pools", "lb_algorithm", "tags")
	r.noteAll(v, "monitor", octavia, "lbaas/healthmonitors", "healthmonitors", "delay", "timeout", "max_retries", "max_retries_down")
}

func (r *run) lookAtNeutron(v *view) {
	neutron := r.project.Network
	r.noteAll(v, "network", neutron, "networks", "networks", "mtu", "port_security_enabled", "tags")
	for _, subnet := range r.noteAll(v, "subnet", neutron, "subnets", "subnets", "network_id", "cidr", "dns_nameservers", "tags") {
		// Without its dots, the first of a range is not taken for the address of the port that has it.
		v.byID(subnet.text("id")).fields["allocation_pools"] = strings.ReplaceAll(subnet.text("allocation_pools"), ".", "-")
	}
	for _, router := range r.noteAll(v, "router", neutron, "routers", "routers", "external_gateway_info", "tags") {
		if address := ipAddress.FindString(router.text("external_gateway_info")); address != "" {
			v.labels[address] = addressOf(v.labels[router.text("id")])
		}
	}
	for _, group := range r.noteAll(v, "security group", neutron, "security-groups", "security_groups", "tags") {
		for _, rule := range group["security_group_rules"].([]any) {
			r.noteRule(v, rule.(object))
		}
	}
	for _, port := range r.list(neutron, "ports", "ports") {
		r.notePort(v, port)
	}
	uses, ips := r.addressUses(), r.list(neutron, "floatingips", "floatingips")
	// Spare addresses are numbered in this order, and which was made first is a race.
	slices.SortStableFunc(ips, func(a, b record) int { return cmp.Compare(v.canonical(a["tags"]), v.canonical(b["tags"])) })
	for _, ip := range ips {
		address := ip.text("floating_ip_address")
		found := r.note(v, "floating IP", cmp.Or(uses[address], "spare"), ip, "port_id", "tags")
		found.address, found.place = address, ip.text("port_id")
		v.labels[address] = addressOf(v.labels[found.id])
	}
}

func (r *run) noteRule(v *view, rule record) {
	var match []string
	for _, field := range []string{"direction", "ethertype", "protocol", "port_range_min", "port_range_max", "remote_ip_prefix", "remote_group_id"} {
		if value := rule.text(field); value != "" {
			match = append(match, cmp.Or(v.labels[value], value))
		}
	}
	group := rule.text("security_group_id")
	r.note(v, "rule", strings.Join(match, " ")+" of "+v.labels[group], rule).group = group
}

func (r *run) notePort(v *view, port record) {
	name := port.text("name")
	if name == "" {
		name = "of " + v.labels[port.text("device_id")] + " on " + v.labels[port.text("network_id")]
	} else if balancer := v.labels[anID.FindString(name)]; balancer != "" {
		name = "of " + balancer
	}
	found := r.note(v, "port", name, port, "network_id", "security_groups", "device_id", "tags")
	found.place = port.text("device_id")
	for _, address := range ipAddress.FindAllString(port.text("fixed_ips"), -1) {
		v.labels[address] = addressOf(v.labels[found.id])
	}
}

// addressUses tells what each address is for, by what the objects say.
func (r *run) addressUses() map[string]string {
	uses := map[string]string{}
	for _, p := range slices.Backward(r.planes) {
		clusters, addresses := &infrav1.OpenStackClusterList{}, &ipamv1.IPAddressList{}
		p.kube.List(clusters)
		p.kube.List(addresses)
		for _, c := range slices.Backward(clusters.Items) {
			if c.Status.Bastion != nil {
				uses[c.Status.Bastion.FloatingIP] = "of the bastion of " + c.Name
			}
			if c.Spec.ControlPlaneEndpoint != nil {
				uses[c.Spec.ControlPlaneEndpoint.Host] = "of the API of " + c.Name
			}
		}
		for _, address := range addresses.Items {
			uses[address.Spec.Address] = "of " + address.Name
		}
	}
	return uses
}

func (r *run) lookAtObjects(v *view) {
	clusters, machines, addresses := &infrav1.OpenStackClusterList{}, &infrav1.OpenStackMachineList{}, &ipamv1.IPAddressList{}
	pools, servers := &infrav1alpha1.OpenStackFloatingIPPoolList{}, &infrav1alpha1.OpenStackServerList{}
	for _, list := range []client.ObjectList{clusters, machines, addresses, pools, servers} {
		r.home.kube.List(list)
	}
	tell := func(object conditions.Getter) {
		if said := verdict(object); said != "" {
			v.trace += objectLabel(object) + " says " + said + "\n"
		}
	}
	noteReady := func(object conditions.Getter) {
		tell(object)
		if object.GetDeletionTimestamp() == nil {
			v.ready[objectLabel(object)] = conditions.IsTrue(object, api.ReadyCondition)
		}
	}
	for _, c := range clusters.Items {
		noteReady(&c)
		if c.DeletionTimestamp != nil {
			v.deleting = true
			continue
		}
		v.objects[objectLabel(&c)] = &resource{fields: clusterFields(&c)}
	}
	for _, m := range machines.Items {
		noteReady(&m)
	}
	for _, address := range addresses.Items {
		v.objects[objectLabel(&address)] = &resource{fields: record{"address": cmp.Or(v.labels[address.Spec.Address], "released")}}
	}
	for _, pool := range pools.Items {
		tell(&pool)
	}
	for _, server := range servers.Items {
		tell(&server)
	}
}

// clusterFields are what machines and Cluster API read.
func clusterFields(c *infrav1.OpenStackCluster) record {
	status := c.Status
	balancer, bastion := ptr.Deref(status.APIServerLoadBalancer, infrav1.LoadBalancer{}), ptr.Deref(status.Bastion, infrav1.BastionStatus{})
	return record{
		"endpoint": c.Spec.ControlPlaneEndpoint, "ready": status.Ready, "failure domains": status.FailureDomains,
		"network": status.Network, "external network": status.ExternalNetwork, "router": ptr.Deref(status.Router, infrav1.Router{}).ID,
		"control plane's group": status.ControlPlaneSecurityGroup, "workers' group": status.WorkerSecurityGroup,
		"load balancer": balancer.ID, "load balancer's address": balancer.IP, "bastion": bastion.ID, "bastion's address": bastion.FloatingIP,
	}
}

var (
	anID      = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	ipAddress = regexp.MustCompile(`\d+\.\d+\.\d+\.\d+`)
)

// withLabels puts labels in place of the IDs and addresses in a text.
func (v *view) withLabels(text string) string {
	text = ipAddress.ReplaceAllStringFunc(text, func(address string) string { return cmp.Or(v.labels[address], address) })
	return anID.ReplaceAllStringFunc(text, func(id string) string { return cmp.Or(v.labels[id], "{unknown}") })
}

// canonical returns a text that is the same in both plays for the same value.
func (v *view) canonical(value any) string {
	items, isList := value.([]any)
	if !isList {
		text, _ := json.Marshal(value) // It is a part of an API type, or was decoded from JSON.
		return v.withLabels(string(text))
	}
	var texts []string
	for _, item := range items {
		texts = append(texts, v.canonical(item))
	}
	slices.Sort(texts)
	return "[" + strings.Join(texts, ",") + "]"
}

// writes lists the last of the provider's writes. Those of a hurried step are not forgotten, as they may explain the next.
func (r *run) writes(v *view, forget bool) (text string) {
	writes := r.injector.Requests().Writes()
	if forget {
		r.injector.ResetRequests()
	}
	for _, write := range writes[max(0, len(writes)-15):] {
		line := anID.ReplaceAllStringFunc(write.String(), func(id string) string { return cmp.Or(v.labels[id], r.lastView().labels[id], id) })
		text += fmt.Sprintln(write.Time.Format(time.TimeOnly), line, write.Name)
	}
	return text
}
