package parity

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
)

func (r *run) ctx() context.Context { return r.t.Context() }

func (r *run) must(err error) {
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *run) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: r.namespace, Name: name}
}

// machine returns an empty one if the cache has none.
func (r *run) machine(name string) *infrav1.OpenStackMachine {
	machine := &infrav1.OpenStackMachine{}
	r.must(client.IgnoreNotFound(r.cache.Get(r.ctx(), r.key(name), machine)))
	return machine
}

func isReady(machine *infrav1.OpenStackMachine) bool {
	return machine.Status.Ready && machine.Spec.ProviderID != nil && conditions.IsTrue(machine, api.ReadyCondition)
}

func (r *run) awaitReady() {
	r.await("the machine is Ready", func() bool {
		r.answerClaim(r.Name)
		return isReady(r.machine(r.Name))
	})
}

func (r *run) isGone(reader client.Reader, name string, object client.Object) bool {
	err := reader.Get(r.ctx(), r.key(name), object)
	r.must(client.IgnoreNotFound(err))
	return apierrors.IsNotFound(err)
}

func (r *run) awaitGone(name string) {
	machine, server := &infrav1.OpenStackMachine{}, &infrav1alpha1.OpenStackServer{}
	r.await("machine "+name+" is gone", func() bool {
		if r.isGone(r.cache, name, machine) {
			return r.isGone(r.bed.Client, name, server)
		}
		// Stock would take 10 s to notice. Candor gets no such help.
		if !r.swapped && r.isGone(r.cache, name, server) {
			wake := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"annotations": {"parity": "server-gone"}}}`))
			r.must(client.IgnoreNotFound(r.bed.Client.Patch(r.ctx(), machine, wake)))
		}
		return false
	})
}

func (r *run) within(condition func() bool) bool {
	err := wait.PollUntilContextTimeout(r.ctx(), 200*time.Millisecond, r.patience, true, func(context.Context) (bool, error) {
		return condition(), r.bed.Provider.Crashed()
	})
	if !wait.Interrupted(err) {
		r.must(err)
	}
	return err == nil
}

func (r *run) await(what string, condition func() bool) {
	if r.within(condition) {
		return
	}
	var machines infrav1.OpenStackMachineList
	r.must(r.cache.List(r.ctx(), &machines, client.InNamespace(r.namespace)))
	said := sets.New[string]()
	for _, machine := range machines.Items {
		said.Insert(machine.Name + " says " + verdict(&machine))
	}
	r.t.Fatalf("%swaited %s until %s; %s", r.rule, r.patience, what, strings.Join(sets.List(said), "; "))
}

func verdict(machine *infrav1.OpenStackMachine) string {
	return fmt.Sprintf("%q: %q", conditions.GetReason(machine, api.ReadyCondition), conditions.GetMessage(machine, api.ReadyCondition))
}

// logged reports whether a line of the manager's log has both the run's namespace and a text.
func (r *run) logged(text string) bool {
	log, err := os.ReadFile(r.bed.Provider.LogPath())
	r.must(err)
	for line := range bytes.Lines(log) {
		if bytes.Contains(line, []byte(r.namespace)) && bytes.Contains(line, []byte(text)) {
			return true
		}
	}
	return false
}
