package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/wait"
)

// activity is what a manager's metrics say of it since it started.
type activity struct {
	// writes counts the requests to Kubernetes that are no reads, failed ones too, by method and status.
	writes map[string]int
	// queued is the work that is due or in hand.
	queued int
	// reconciles are those of OpenStackServers.
	reconciles int
}

func (a activity) totalWrites() (total int) {
	for _, n := range a.writes {
		total += n
	}
	return total
}

func download(ctx context.Context, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s answered %s", url, resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (r *rig) activity(ctx context.Context) (activity, error) {
	a := activity{writes: map[string]int{}}
	text, err := download(ctx, r.bed.Provider.MetricsURL())
	if err != nil {
		return a, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	if err != nil {
		return a, fmt.Errorf("reading the manager's metrics: %w", err)
	}
	if families["rest_client_requests_total"] == nil {
		return a, errors.New("the manager does not export rest_client_requests_total")
	}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			labels := map[string]string{}
			for _, label := range metric.GetLabel() {
				labels[label.GetName()] = label.GetValue()
			}
			switch {
			case name == "rest_client_requests_total" && labels["method"] != http.MethodGet:
				a.writes[labels["method"]+" -> "+labels["code"]] += int(metric.GetCounter().GetValue())
			case name == "workqueue_depth" || name == "controller_runtime_active_workers":
				a.queued += int(metric.GetGauge().GetValue())
			case name == "controller_runtime_reconcile_total" && labels["controller"] == "openstackserver":
				a.reconciles += int(metric.GetCounter().GetValue())
			}
		}
	}
	return a, nil
}

// settle waits until the manager has reconciled so many servers, has nothing to
// do, and has written nothing for longer than Candor delays a Cluster's summary.
func (r *rig) settle(ctx context.Context, servers int) (activity, error) {
	return r.awaitCalm(ctx, func(before, now activity) bool {
		return now.reconciles < servers || now.totalWrites() != before.totalWrites()
	})
}

// awaitCalm waits until the queues are empty, and the manager has not been busy for a while.
func (r *rig) awaitCalm(ctx context.Context, busy func(before, now activity) bool) (activity, error) {
	const calm = 5 * time.Second
	var last activity
	calmSince := time.Now()
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		now, err := r.activity(ctx)
		if busy(last, now) {
			calmSince = time.Now()
		}
		last = now
		return now.queued == 0 && time.Since(calmSince) >= calm, err
	})
	if err != nil {
		return last, fmt.Errorf("waiting for the manager to settle: %w", err)
	}
	return last, nil
}

// writesBetween also prints the kinds of writes, if that is wanted.
func (r *rig) writesBetween(what string, before, after activity) figure {
	kinds := map[string]int{}
	for kind, n := range after.writes {
		if n > before.writes[kind] {
			kinds[kind] = n - before.writes[kind]
		}
	}
	total := after.totalWrites() - before.totalWrites()
	if r.verbose {
		r.report.progress("%s, %s, %s: %d Kubernetes writes%s", r.name, r.provider, what, total, tally(kinds))
	}
	return exactly(total)
}

// peakMemory is the manager's largest resident size in MiB. Only Linux tells it.
func (r *rig) peakMemory() figure { return r.memory("VmHWM:") }

func (r *rig) residentMemory() figure { return r.memory("VmRSS:") }

func (r *rig) memory(field string) figure {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.bed.Provider.PID()))
	_, line, _ := strings.Cut(string(status), field)
	var kibibytes float64
	if _, err := fmt.Sscan(line, &kibibytes); err != nil {
		return figure{}
	}
	return exactly(kibibytes / 1024)
}

// profiled saves Candor's CPU profile during some work, in pieces that pprof
// merges, and its heap after it.
func (r *rig) profiled(ctx context.Context, label string, work func() error) error {
	if r.profiles == "" || r.provider != candor {
		return work()
	}
	if err := os.MkdirAll(r.profiles, 0o755); err != nil {
		return err
	}
	save := func(endpoint, suffix string) error {
		profile, err := download(ctx, "http://"+r.profiler+"/debug/pprof/"+endpoint)
		if err != nil {
			return fmt.Errorf("profiling: %w", err)
		}
		return os.WriteFile(filepath.Join(r.profiles, fmt.Sprintf("%s-%s-%s.pprof", r.name, label, suffix)), []byte(profile), 0o644)
	}
	working, finish := context.WithCancel(ctx)
	saved := make(chan error, 1)
	go func() {
		var err error
		for piece := 0; err == nil && working.Err() == nil; piece++ {
			err = save("profile?seconds=5", fmt.Sprintf("cpu-%03d", piece))
		}
		saved <- err
	}()
	err := work()
	finish()
	return errors.Join(err, <-saved, save("heap?gc=1", "heap"))
}
