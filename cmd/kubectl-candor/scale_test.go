package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/capo-candor/candor/test/simulator"
)

// measure runs a build of the plugin, which must exit with 1 and print a text, and reports its processor time and peak memory.
// The time on the clock includes that of the simulator.
func measure(b *testing.B, line, text string) {
	plugin := filepath.Join(b.TempDir(), "kubectl-candor")
	if out, err := exec.CommandContext(b.Context(), "go", "build", "-o", plugin, ".").CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	b.Setenv("KUBECONFIG", write(b, b.TempDir(), "kubeconfig", ""))
	for b.Loop() {
		var out strings.Builder
		command := exec.CommandContext(b.Context(), plugin, strings.Fields(line)[1:]...)
		command.Stdout, command.Stderr = &out, &out
		if err := command.Start(); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(peakMiB(command.Process.Pid), "MiB")
		if err := command.Wait(); command.ProcessState.ExitCode() != 1 || !strings.Contains(out.String(), text) {
			b.Fatalf("want %q, got %v:\n%.2000s", text, err, out.String())
		}
		b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "cpu-s")
	}
}

// peakMiB follows a process to its end, on Linux. What wait reports would include the memory of its parent.
func peakMiB(pid int) float64 {
	for kiB := 0.0; ; time.Sleep(5 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, line, _ := strings.Cut(string(status), "VmHWM:")
		if _, err := fmt.Sscan(line, &kiB); err != nil {
			return kiB / 1024
		}
	}
}

// The machines are in clusters of 50, in one project. In each cluster, one lacks its image and one its Node.
func BenchmarkWhy(b *testing.B) {
	const clusterSize = 50
	for _, machines := range []int{1250, 2500, 5000} {
		b.Run(fmt.Sprint(machines), func(b *testing.B) {
			o, m := newOrphanage(b, simulator.Settings{}), newManagement(b)
			for cluster := range machines / clusterSize {
				namespace := fmt.Sprint("team-", cluster)
				m.add(o.render("cluster", object{Namespace: namespace, Replicas: clusterSize}))
				m.add(o.render("machine", object{Namespace: namespace, Name: "no-image", Image: "flatcar-nope"}))
				for i, server := range o.simulated.SeedServers(clusterSize-1, namespace) {
					m.add(o.render("machine", object{Namespace: namespace, Name: fmt.Sprint(namespace, "-", i), Server: server, Joined: i > 0}))
				}
			}
			measure(b, "kubectl-candor why -A"+m.flags, "workers: 48/50 ready")
		})
	}
}

// Every port is a leftover, of a machine of its own.
func BenchmarkLeftovers(b *testing.B) {
	for _, ports := range []int{5000, 10000, 20000} {
		b.Run(fmt.Sprint(ports), func(b *testing.B) {
			o := newOrphanage(b, simulator.Settings{})
			network := o.create(o.Network, "networks", "network", fields{"name": "no-addresses"})
			for i := range ports {
				o.create(o.Network, "ports", "port", fields{"name": fmt.Sprintf("machine-%d-0", i), "description": byStock, "network_id": network})
			}
			measure(b, o.line, fmt.Sprint(ports, " leftovers"))
		})
	}
}
