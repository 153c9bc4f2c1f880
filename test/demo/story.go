package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

func tell(s *harness.Scenario, plugin string) {
	n := narrate(s)
	defer n.stop()

	n.heading("Three machines: one healthy, one with a wrong image name, one that fits no host")
	healthy := s.Machine("healthy")
	wrongImage := s.Machine("wrong-image", harness.Image("flatcar-nope"))
	tooBig := s.Machine("too-big", harness.Flavor(tenant.ImpossibleFlavor))
	healthy.Ready()
	wrongImage.Says(api.ImageNotFoundReason)
	tooBig.Says(api.NoValidHostReason)

	n.heading("The project's quota is two servers, and a fourth machine needs a third")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 2))
	overQuota := s.Machine("over-quota").Says(api.QuotaExceededReason)

	n.heading("The cloud's operator raises the quota; nobody touches the machine")
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 10))
	overQuota.Ready()

	n.heading("Someone deletes the healthy machine's server in Nova")
	s.Must(s.Project.DeleteServer(s.Ctx, healthy.InstanceID()))
	healthy.Says(api.InstanceDeletedReason).Failed()

	n.heading("kubectl candor why -n " + namespace)
	why := exec.CommandContext(s.Ctx, s.Env.Bed.Kubectl, "candor", "why", "-n", namespace)
	why.Env = append(os.Environ(), "COLUMNS=120", "KUBECONFIG="+s.Env.Bed.Kubeconfig, "PATH="+filepath.Dir(plugin))
	why.Stdout, why.Stderr = os.Stdout, os.Stderr
	const somethingIsWrong = 1
	var exit *exec.ExitError
	if err := why.Run(); !errors.As(err, &exit) || exit.ExitCode() != somethingIsWrong {
		s.Must(errors.Join(errors.New("the plugin did not report the broken machines"), err))
	}
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// narrator prints each change of an OpenStackMachine's Ready condition.
type narrator struct {
	s     *harness.Scenario
	start time.Time
	done  chan struct{}

	mu   sync.Mutex
	read int
	last map[string]string
}

func narrate(s *harness.Scenario) *narrator {
	n := &narrator{s: s, start: time.Now(), done: make(chan struct{}), last: map[string]string{}}
	go func() {
		for {
			select {
			case <-n.done:
				return
			case <-time.After(100 * time.Millisecond):
				n.catchUp()
			}
		}
	}()
	return n
}

func (n *narrator) stop() { close(n.done) }

func (n *narrator) heading(text string) {
	n.catchUp()
	heading(text)
}

func (n *narrator) catchUp() {
	n.mu.Lock()
	defer n.mu.Unlock()
	versions := n.s.History().Machines
	for _, version := range versions[n.read:] {
		ready := conditions.Get(version.Object, api.ReadyCondition)
		if ready == nil {
			continue
		}
		line := "Ready"
		if ready.Status != corev1.ConditionTrue {
			line = ready.Reason + ": " + ready.Message
		}
		if name := version.Object.Name; n.last[name] != line {
			n.last[name] = line
			fmt.Printf("  %5.1fs  %-11s  %s\n", version.Seen.Sub(n.start).Seconds(), name, line)
		}
	}
	n.read = len(versions)
}
