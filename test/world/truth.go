package world

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/cluster-api-provider-openstack/pkg/utils/names"
	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/invariants"
	"github.com/capo-candor/candor/test/simulator"
)

// This file compares what machines say with what is true in the simulator.

const BuildFault = "The hypervisor ran out of disk."

// IsReady is for Expect.
func IsReady(object *infrav1.OpenStackMachine) bool {
	return object != nil && conditions.IsTrue(object, api.ReadyCondition)
}

// Says is a machine's reason and message.
func Says(object *infrav1.OpenStackMachine) string {
	if IsReady(object) {
		return "Ready"
	}
	return fmt.Sprintf("%s %q", conditions.GetReason(object, api.ReadyCondition), conditions.GetMessage(object, api.ReadyCondition))
}

// VmOf returns the server that a machine names, even if it is deleted, or nil.
func VmOf(object *infrav1.OpenStackMachine, cloud simulator.Snapshot) *simulator.Server {
	i := slices.IndexFunc(cloud.ServerHistory, func(s simulator.Server) bool { return s.ID == ptr.Deref(object.Status.InstanceID, "") })
	if i < 0 {
		return nil
	}
	return &cloud.ServerHistory[i]
}

// observe sees every write to the Kubernetes API.
func (w *World) observe(object client.Object, gone bool) {
	if w.underStock.Load() {
		return
	}
	w.Recorder.Observe(object, gone)
	switch object := object.(type) {
	case *ipamv1.IPAddressClaim:
		if !gone && object.Status.AddressRef.Name == "" && w.Ingress != RealControllers {
			w.grantAddress(object.Name)
		}
	case *infrav1.OpenStackMachine:
		m := w.Machine(object.Name)
		var before Machine
		w.Locked(func() { before, m.Latest, m.gone = *m, object, gone })
		if before.Latest != nil {
			w.judgeChange(before, object)
		}
	}
}

// judgeChange finds false alarms, even those that pass: a health check would act on them.
func (w *World) judgeChange(m Machine, now *infrav1.OpenStackMachine) {
	w.judgeInSync(m, now)
	if m.Copied {
		if IsReady(now) {
			w.Problemf("%s is ready on another machine's server", m.Name)
		}
		return
	}
	if now.Status.FailureReason != nil && m.Latest.Status.FailureReason == nil && !w.doomed(m, now, w.Knobs.Snapshot()) {
		w.Problemf("%s was wrongly marked failed: %s", m.Name, Says(now))
	}
	statusDropped := len(now.Status.Conditions) == 0
	if IsReady(m.Latest) && !IsReady(now) && !statusDropped && now.DeletionTimestamp == nil && !m.Harmed && !m.lostPort {
		w.Problemf("%s stopped being ready though nothing happened to it: %s", m.Name, Says(now))
	}
}

// doomed reports whether the test has deleted the server or spoilt its build.
func (w *World) doomed(m Machine, object *infrav1.OpenStackMachine, cloud simulator.Snapshot) bool {
	vm := VmOf(object, cloud)
	w.mu.Lock()
	defer w.mu.Unlock()
	return vm != nil && (slices.Contains(w.deletedVMs, vm.ID) || vm.Fault == BuildFault || vm.Fault != "" && m.lostPort)
}

// Untruths lists the machines that are neither ready and whole, nor give the true reason why not.
func (w *World) Untruths() (found []string) {
	cloud := w.Knobs.Snapshot()
	for _, m := range w.LiveMachines() {
		for _, flaw := range w.flaws(m, cloud) {
			found = append(found, fmt.Sprintf("%s %s; it says %s", m.Name, flaw, Says(m.Latest)))
		}
	}
	return found
}

func (w *World) flaws(m Machine, cloud simulator.Snapshot) []string {
	vm, orphans := VmOf(m.Latest, cloud), Where(cloud.Servers, w.isStocksOrphan)
	cloud.Servers = Where(cloud.Servers, func(s simulator.Server) bool { return !w.isStocksOrphan(s) })
	switch {
	case m.Latest.DeletionTimestamp != nil:
		return []string{"is not deleted"}
	case m.Copied:
		return flawsOfCopy(m, cloud)
	case vm == nil && HasReason(api.NameConflictReason)(m.Latest) && slices.ContainsFunc(orphans, func(s simulator.Server) bool { return s.Name == m.Name }):
		return nil
	case vm == nil:
		return []string{"has no server"}
	case conditions.IsFalse(m.Latest, api.CloudReachableCondition) || conditions.IsFalse(m.Latest, api.AuthenticatedCondition):
		return []string{"still reports that it cannot ask the cloud: " + conditions.GetMessage(m.Latest, api.CloudReachableCondition)}
	case conditions.IsTrue(m.Latest, api.PausedCondition):
		return []string{"still reports a pause"}
	case slices.ContainsFunc(cloud.Servers, func(s simulator.Server) bool { return m.owns(s.Name) && s.ID != vm.ID }):
		return []string{"has a second server"}
	}
	w.Locked(func() { m.repeats = w.repeatsBuilds })
	reason, failed := trueReason(m, vm, cloud)
	switch {
	case failed && !w.doomed(m, m.Latest, cloud):
		return []string{"lost its server, though the test left that alone"}
	case failed != (m.Latest.Status.FailureReason != nil):
		return []string{fmt.Sprintf("should have failed=%t", failed)}
	case reason != "" && conditions.GetReason(m.Latest, api.ReadyCondition) != reason:
		return []string{"should say " + reason}
	case reason != "":
		return nil
	case !IsReady(m.Latest) || !m.Latest.Status.Ready || !strings.HasSuffix(ptr.Deref(m.Latest.Spec.ProviderID, ""), "/"+vm.ID):
		return []string{"should be ready"}
	}
	return slices.Concat(missingParts(m, vm, cloud), w.missingAddresses(m, vm, cloud), w.driftFlaws(m, vm, cloud), w.groupFlaws(m, vm, cloud))
}

// isStocksOrphan reports whether stock asked for a server that has no port, and had lost its record before Candor could read it.
// Such a server has no stamp either, so nothing tells whose it is, and Candor must leave it.
func (w *World) isStocksOrphan(s simulator.Server) bool {
	if s.Metadata[api.OwnerStampKey] != "" || s.Status == "BUILD" || len(portsOf(&s, w.Knobs.Snapshot())) > 0 {
		return false
	}
	history := w.Recorder.History().Servers
	return !slices.ContainsFunc(history, func(v invariants.Version[*infrav1alpha1.OpenStackServer]) bool {
		return v.Object.Annotations[api.InstanceIDAnnotation] == s.ID
	}) && !slices.ContainsFunc(history.Live(), func(server *infrav1alpha1.OpenStackServer) bool {
		return ptr.Deref(server.Status.InstanceID, "") == s.ID
	})
}

func flawsOfCopy(m Machine, cloud simulator.Snapshot) []string {
	reason := api.InstanceDeletedReason
	if slices.ContainsFunc(cloud.Servers, func(s simulator.Server) bool { return strings.HasSuffix(*m.Latest.Spec.ProviderID, s.ID) }) {
		reason = api.InstanceNotOwnedReason
	}
	if !HasReason(reason)(m.Latest) {
		return []string{"should say " + reason}
	}
	return nil
}

// trueReason is "" for a machine that should be ready.
func trueReason(m Machine, vm *simulator.Server, cloud simulator.Snapshot) (reason string, failed bool) {
	wanted, _, _ := m.parts()
	switch {
	case !vm.Deleted.IsZero():
		return api.InstanceDeletedReason, true
	case vm.Status == "ERROR" && vm.Active.IsZero() && (m.repeats || strings.HasPrefix(vm.Fault, "Quota")):
		return "nothing yet: its build is to be repeated", false
	case vm.Status == "ERROR":
		return api.InstanceStateErrorReason, true
	case vm.Status == "SHUTOFF":
		return api.InstanceStoppedReason, false
	case m.lostPort && len(portsOf(vm, cloud)) < wanted:
		return api.PortDeletedReason, false
	}
	return "", false
}

// Where returns the items to keep, and leaves the slice as it is.
func Where[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}

func portsOf(vm *simulator.Server, cloud simulator.Snapshot) []simulator.Port {
	return Where(cloud.Ports, func(p simulator.Port) bool { return p.DeviceID == vm.ID })
}

func missingParts(m Machine, vm *simulator.Server, cloud simulator.Snapshot) (flaws []string) {
	tagged := func(r simulator.Resource) bool {
		return m.owns(r.Name) && (!m.Rich || slices.Equal(slices.Sorted(slices.Values(r.Tags)), richTags))
	}
	count := func(what string, got, want int) {
		if got != want {
			flaws = append(flaws, fmt.Sprintf("has %d %s, not %d", got, what, want))
		}
	}
	ports, trunks, volumes := m.parts()
	count("sound ports", len(Where(portsOf(vm, cloud), func(p simulator.Port) bool { return tagged(p.Resource) })), ports)
	count("sound trunks", len(Where(cloud.Trunks, func(t simulator.Trunk) bool { return tagged(t.Resource) && slices.Contains(vm.PortIDs, t.PortID) })), trunks)
	count("attached volumes", len(volumesOf(vm, cloud)), volumes-m.lostVolumes)
	count("internal addresses", len(Where(m.Latest.Status.Addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeInternalIP })), ports)
	return flaws
}

func (w *World) missingAddresses(m Machine, vm *simulator.Server, cloud simulator.Snapshot) (flaws []string) {
	ports := portsOf(vm, cloud)
	if m.Pooled {
		address := &ipamv1.IPAddress{}
		_ = w.Kube.Get(KeyOf(names.GetFloatingAddressClaimName(m.Name)), address) // Without one, no floating IP matches.
		if !slices.ContainsFunc(cloud.FloatingIPs, func(ip simulator.FloatingIP) bool {
			return ip.Address == address.Spec.Address && slices.Contains(vm.PortIDs, ip.PortID)
		}) {
			flaws = append(flaws, "lacks its pool's floating IP")
		}
	}
	isMember := func(member simulator.Member) bool {
		return m.owns(member.Name) && member.Status == "ACTIVE" &&
			slices.ContainsFunc(ports, func(p simulator.Port) bool { return slices.Contains(p.Addresses, member.Address) })
	}
	isLoose := func(ip simulator.FloatingIP) bool { return ip.ID == w.APIAddress && ip.PortID == "" }
	switch {
	case m.ControlPlane && w.Ingress == LoadBalancer && !slices.ContainsFunc(cloud.Members, isMember):
		flaws = append(flaws, "is not in the load balancer")
	case m.ControlPlane && slices.ContainsFunc(cloud.FloatingIPs, isLoose):
		flaws = append(flaws, "leaves the API floating IP unattached")
	}
	return flaws
}
