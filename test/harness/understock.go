package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"

	"github.com/capo-candor/candor/pkg/cause"
)

// This file runs the scenarios with stock as the provider, and puts to the plugin each cause that one expects of Candor.
// Only an object's first cause counts, since stock often gives up there. A scenario ends where stock does not follow it.

// VerdictsVariable names the file that then gets one StagedCause for each, as a line of JSON.
const VerdictsVariable = "CANDOR_TEST_VERDICTS"

// StagedCause is a cause that a scenario has brought about.
type StagedCause struct {
	Scenario, Object, Reason string
	// Miss is empty if the plugin has given the reason, and else what it has said instead.
	Miss string
}

func asksPlugin() bool { return os.Getenv(VerdictsVariable) != "" }

// lenient ends a scenario without failing it.
type lenient struct{ T }

func (l lenient) Errorf(format string, args ...any) { l.Logf(format, args...) }
func (l lenient) Fatalf(format string, args ...any) { l.Skipf(format, args...) }

// putToPlugin reports whether the expectation of a reason is dealt with, since it is the plugin that is being tested.
func (s *Scenario) putToPlugin(object, reason string) bool {
	entry, known := cause.Describe(reason)
	if !asksPlugin() || !known || entry.Kind == cause.Progress || slices.Contains(s.staged, object) {
		return asksPlugin()
	}
	s.staged = append(s.staged, object)
	staged := StagedCause{Scenario: s.T.Name(), Object: object, Reason: reason}
	if err := poll(s.Patience, func() error { return s.whyGives(object, reason) }); err != nil {
		staged.Miss = err.Error()
	}
	file, err := os.OpenFile(os.Getenv(VerdictsVariable), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	s.Must(err)
	s.Must(errors.Join(json.NewEncoder(file).Encode(staged), file.Close()))
	return true
}

// whyGives looks at the causes of a machine, or at the cluster's own.
func (s *Scenario) whyGives(object, reason string) error {
	type told struct {
		Reason, Message string
		Machines        []struct{ Name string }
	}
	var report struct {
		Clusters []struct {
			Causes     []told
			NodeGroups []struct{ Causes []told }
		}
		Unreadable []struct{ Resource, Error string }
	}
	plugin, err := PluginPath()
	s.Must(err)
	args := []string{"why", "--kubeconfig", s.Env.Bed.Kubeconfig, "-n", s.Namespace, "-o", "json", "--cloud-request-timeout=5s"}
	// The exit code says only that something is wrong.
	out, _ := exec.CommandContext(s.Ctx, plugin, append(args, s.Env.pluginFlags...)...).Output()
	if err := json.Unmarshal(out, &report); err != nil {
		return err
	}
	var causes []told
	for _, cluster := range report.Clusters {
		if object == ClusterName {
			causes = append(causes, cluster.Causes...)
		}
		for _, group := range cluster.NodeGroups {
			causes = append(causes, slices.DeleteFunc(group.Causes, func(c told) bool { return !slices.Contains(c.Machines, struct{ Name string }{object}) })...)
		}
	}
	if slices.ContainsFunc(causes, func(c told) bool { return c.Reason == reason }) {
		return nil
	}
	return fmt.Errorf("%v, unreadable: %v", causes, report.Unreadable)
}
