package parity

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/capo-candor/candor/test/simulator"
)

var (
	theServer  = label("server", "of the machine")
	rootVolume = label("volume", "root")
	// portStamps matches Candor's suffixes of a description.
	portStamps = regexp.MustCompile(`( ?\[candor-[^\]]*\])+$`)
)

// createRecorder keeps the body of each create that succeeds, since the simulator ignores some fields.
type createRecorder struct {
	next http.RoundTripper
	// bodies has them by the ID of the new resource.
	bodies sync.Map
}

func (c *createRecorder) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || strings.HasSuffix(request.URL.Path, "/auth/tokens") {
		return c.next.RoundTrip(request)
	}
	var asked, answered bytes.Buffer
	request.Body = io.NopCloser(io.TeeReader(request.Body, &asked))
	response, err := c.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if _, err := answered.ReadFrom(response.Body); err != nil {
		return nil, err
	}
	var created map[string]struct{ ID string }
	if json.Unmarshal(answered.Bytes(), &created) == nil {
		for _, resource := range created {
			c.bodies.Store(resource.ID, asked.Bytes())
		}
	}
	response.Body = io.NopCloser(&answered)
	return response, nil
}

// fact names one field of one resource.
type fact struct{ resource, field string }

// facts describe a built machine in JSON that is free of IDs, so that two runs can be compared.
type facts map[fact]string

// labelResources labels what the provider made. Anything beside the machine's own shows up as surplus.
func (r *run) labelResources(cloud simulator.Snapshot) {
	known := sets.New(slices.Collect(maps.Values(r.ids))...)
	add := func(kind string, name any, id string) {
		as := label(kind, name)
		for r.ids[as] != "" {
			as = label(kind, "surplus "+as)
		}
		if !known.Has(id) {
			r.ids[as] = id
		}
	}
	var portIDs []string
	for _, server := range cloud.Servers {
		portIDs = append(portIDs, server.PortIDs...)
		add("server", "of the machine", server.ID)
	}
	for _, port := range cloud.Ports {
		if port.DeviceOwner == "" || strings.HasPrefix(port.DeviceOwner, "compute:") {
			add("port", slices.Index(portIDs, port.ID), port.ID)
		}
	}
	for _, trunk := range cloud.Trunks {
		add("trunk", slices.Index(portIDs, trunk.PortID), trunk.ID)
	}
	for _, volume := range cloud.Volumes {
		add("volume", strings.TrimPrefix(volume.Name, r.Name+"-"), volume.ID)
	}
	for _, member := range cloud.Members {
		add("member", member.Port, member.ID)
	}
	for _, address := range cloud.FloatingIPs {
		// One that is attached to nothing was for a machine's copy.
		if address.PortID != "" {
			add("floating IP", "surplus", address.ID)
		}
	}
}

// describe returns what the provider asked for, what it set afterwards, and what the machine says.
func (r *run) describe() facts {
	cloud := r.simulated.Snapshot()
	r.labelResources(cloud)
	labels, ids, addresses := map[string]string{}, []string{r.namespace, "{namespace}"}, []string{}
	for label, id := range r.ids {
		labels[id], ids = label, append(ids, id, label)
	}
	// Neutron chooses addresses. One that was asked for shows in the port's request.
	for _, port := range cloud.Ports {
		for i, address := range port.Addresses {
			addresses = append(addresses, `"`+address+`"`, fmt.Sprintf(`"address %d of %s"`, i, labels[port.ID]))
		}
	}
	found, withoutIDs, withoutAddresses := facts{}, strings.NewReplacer(ids...), strings.NewReplacer(addresses...)
	note := func(resource, field string, value any) {
		text, err := json.Marshal(value)
		r.must(err)
		if !isKind(resource, "port") {
			text = []byte(withoutAddresses.Replace(string(text)))
		}
		found[fact{resource, field}] = withoutIDs.Replace(string(text))
	}

	for label, id := range r.ids {
		if body, created := r.creates.bodies.Load(id); created {
			fields, err := requestFields(body.([]byte))
			r.must(err)
			for field, value := range fields {
				note(label, field, value)
			}
		}
	}
	for _, port := range cloud.Ports {
		if label := labels[port.ID]; label != "" {
			note(label, "tags now", slices.Sorted(slices.Values(port.Tags)))
		}
	}
	for _, trunk := range cloud.Trunks {
		note(labels[trunk.ID], "tags now", slices.Sorted(slices.Values(trunk.Tags)))
	}
	for _, member := range cloud.Members {
		note(labels[member.ID], "pool", member.PoolID)
	}
	for _, address := range cloud.FloatingIPs {
		if label := labels[address.ID]; label != "" {
			note(label, "port now", address.PortID)
		}
	}
	machine := r.machine(r.Name)
	note("machine", "providerID", machine.Spec.ProviderID)
	note("machine", "instanceID", machine.Status.InstanceID)
	// Both providers list a floating IP some time after the machine is Ready.
	note("machine", "addresses", slices.DeleteFunc(machine.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP }))
	return found
}

// requestFields flattens the body of a create, and takes out Candor's stamps.
func requestFields(body []byte) (object, error) {
	var parts map[string]object
	if err := json.Unmarshal(body, &parts); err != nil {
		return nil, err
	}
	fields := object{}
	for part, members := range parts {
		for key, value := range members {
			fields[part+"."+key] = value
			switch value := value.(type) {
			case string:
				if key == "description" && (part == "port" || part == "trunk") {
					fields[part+"."+key] = portStamps.ReplaceAllString(value, "")
				}
			case object:
				if key == "metadata" {
					maps.DeleteFunc(value, func(key string, _ any) bool { return strings.HasPrefix(key, "candor-") })
					if len(value) == 0 {
						delete(fields, part+"."+key)
					}
				}
			}
		}
	}
	return fields, nil
}

// alive returns the labels of the resources that exist.
func (r *run) alive() sets.Set[string] {
	cloud, ids := r.simulated.Snapshot(), sets.New[string]()
	add := func(resource simulator.Resource) { ids.Insert(resource.ID) }
	for _, server := range cloud.Servers {
		add(server.Resource)
	}
	for _, port := range cloud.Ports {
		add(port.Resource)
	}
	for _, trunk := range cloud.Trunks {
		add(trunk.Resource)
	}
	for _, volume := range cloud.Volumes {
		add(volume.Resource)
	}
	for _, address := range cloud.FloatingIPs {
		add(address.Resource)
	}
	for _, member := range cloud.Members {
		add(member.Resource)
	}
	for _, resource := range slices.Concat(cloud.LoadBalancers, cloud.Networks, cloud.SecurityGroups) {
		add(resource)
	}
	labels := sets.New[string]()
	for label, id := range r.ids {
		if ids.Has(id) {
			labels.Insert(label)
		}
	}
	return labels
}
