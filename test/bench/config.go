package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/simulator"
)

type provider string

const (
	candor provider = "Candor"
	stock  provider = "stock"
)

// groups are the names that --rows takes, in the order in which they start.
// Those that mostly wait come first.
var groups = []string{
	"watched", "slow", "stalled", "cell", "tenants", "rest", "failed-volumes", "volumes", "quota", "requests", "clusters", "crowded", "neighbour", "latency", "scale",
}

type config struct {
	rows []string

	requestMachines, latencyMachines, volumeMachines, quotaMachines int
	restMachines, scaleMachines                                     []int
	slowMachines, crowdedMachines, neighbourMachines                int
	tenantProjects, tenantClusters, otherServers                    int
	managedClusters, cellMachines                                   int
	watchedClusters, watchedMachines                                int
	stockLimit                                                      int

	cloud                             simulator.Settings
	latency, slowLatency, recordTime  time.Duration
	restTime, settleTime, stalledTime time.Duration
	kubeQPS                           int

	candorBinary, stockBinary string
	candorArgs                []string
	profiles, logs            string
	verbose                   bool
}

func parseFlags(args []string) (*config, error) {
	c := &config{cloud: simulator.Settings{ScheduleTime: 500 * time.Millisecond, VolumeDeleteTime: time.Second, ExternalCIDR: "198.18.0.0/20"}}
	flags := pflag.NewFlagSet("bench", pflag.ExitOnError)
	flags.StringSliceVar(&c.rows, "rows", groups, "The groups of rows to measure.")
	flags.IntVar(&c.requestMachines, "requests-machines", 50, "Machines that are created and deleted while requests are counted.")
	flags.IntVar(&c.latencyMachines, "latency-machines", 100, "Machines for each latency.")
	flags.IntVar(&c.volumeMachines, "volumes-machines", 200, "Machines with a root volume.")
	flags.IntVar(&c.quotaMachines, "quota-machines", 500, "Machines that wait for quota.")
	flags.IntVar(&c.slowMachines, "slow-machines", 20, "Machines on the slow cloud.")
	flags.DurationVar(&c.slowLatency, "slow-latency", 5*time.Second, "The slow cloud's time for each request.")
	flags.IntVar(&c.crowdedMachines, "crowded-machines", 50, "Machines in the crowded project.")
	flags.IntVar(&c.otherServers, "crowded-servers", 5000, "Other servers in the crowded project.")
	flags.DurationVar(&c.recordTime, "crowded-record-time", 20*time.Millisecond, "The crowded project's time for each server in a list.")
	flags.IntVar(&c.neighbourMachines, "neighbour-machines", 50, "Machines of a project, and of its neighbour that is in trouble.")
	flags.IntVar(&c.tenantProjects, "tenants-projects", 30, "Projects that share one manager.")
	flags.IntVar(&c.tenantClusters, "tenants-clusters", 10, "Clusters in each of those, with a credential each. At rest each has 3 machines.")
	flags.IntVar(&c.managedClusters, "clusters", 100, "Managed clusters that are created and deleted.")
	flags.IntVar(&c.cellMachines, "cell-machines", 400, "Machines in the cell that is down.")
	flags.IntVar(&c.watchedClusters, "watched-clusters", 30, "Managed clusters in the project that is watched at rest.")
	flags.IntVar(&c.watchedMachines, "watched-machines", 1000, "Machines in those clusters, of which each has 3 control planes.")
	flags.IntSliceVar(&c.restMachines, "rest-machines", []int{50, 1000}, "Sizes of the fleets at rest.")
	flags.IntSliceVar(&c.scaleMachines, "scale-machines", []int{100, 1000, 5000}, "Sizes that one fleet grows through, with a restart at each.")
	flags.IntVar(&c.stockLimit, "stock-limit", 900, "The largest fleet that stock builds itself. With 0, stock does not run at all.")
	flags.DurationVar(&c.latency, "latency", 20*time.Millisecond, "The simulator's time for each request.")
	flags.DurationVar(&c.cloud.BuildTime, "build-time", 15*time.Second, "The simulator's time to build a server.")
	flags.DurationVar(&c.cloud.DeleteTime, "delete-time", 2*time.Second, "The simulator's time to delete a server.")
	flags.DurationVar(&c.cloud.VolumeTime, "volume-time", 30*time.Second, "The simulator's time to create a volume.")
	flags.DurationVar(&c.cloud.BalancerTime, "balancer-time", time.Second, "The simulator's time for each change of a load balancer.")
	flags.DurationVar(&c.stalledTime, "stalled-time", 11*time.Minute, "How long the requests of stalled clusters are counted.")
	flags.DurationVar(&c.restTime, "rest-time", 10*time.Minute, "How long a fleet is watched at rest.")
	flags.DurationVar(&c.settleTime, "quota-settle-time", time.Minute, "How long machines or clusters wait for quota before their requests are counted.")
	flags.IntVar(&c.kubeQPS, "kube-api-qps", 100, "Given to both managers, with twice as much as the burst.")
	flags.StringVar(&c.candorBinary, "candor", "", "A build of Candor to measure instead of the working tree.")
	flags.StringSliceVar(&c.candorArgs, "candor-args", nil, "Further flags for Candor.")
	flags.StringVar(&c.profiles, "profiles", "", "A directory for CPU and heap profiles of Candor.")
	flags.StringVar(&c.logs, "logs", "", "A directory for the logs of the managers.")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "Break every count of requests down by kind.")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag", flags.Arg(0))
	}
	if onRealCloud() && !flags.Changed("rows") {
		c.rows = []string{"requests"}
	}
	return c, c.validate()
}

func onRealCloud() bool { return os.Getenv(harness.CloudVariable) != "" }

func (c *config) validate() error {
	for _, name := range c.rows {
		if !slices.Contains(groups, name) {
			return fmt.Errorf("--rows has %q, which is not one of %s", name, strings.Join(groups, ", "))
		}
		if onRealCloud() && name != "requests" && name != "clusters" {
			return fmt.Errorf("--rows has %q, but only requests and clusters can be measured on a real cloud", name)
		}
	}
	sizes := slices.Concat(c.restMachines, c.scaleMachines, []int{c.requestMachines, c.latencyMachines, c.volumeMachines, c.quotaMachines,
		c.slowMachines, c.crowdedMachines, c.neighbourMachines, c.managedClusters, c.cellMachines, c.watchedClusters, c.watchedMachines})
	switch {
	case slices.Min(sizes) < 2:
		return errors.New("every number of machines or clusters must be at least 2")
	case !slices.IsSorted(c.scaleMachines) || len(slices.Compact(slices.Clone(c.scaleMachines))) < len(c.scaleMachines):
		return errors.New("--scale-machines must rise")
	case c.tenantProjects < 1 || c.tenantClusters < 2 || c.otherServers < 0:
		return errors.New("--tenants-projects must be at least 1, --tenants-clusters at least 2, and --crowded-servers at least 0")
	case c.restTime <= 0 || c.stalledTime <= 0 || c.kubeQPS <= 0:
		return errors.New("--rest-time, --stalled-time and --kube-api-qps must be positive")
	}
	return nil
}

func (c *config) experiments() []experiment {
	available := map[string][]experiment{
		"volumes": {volumesExperiment(c)}, "quota": {quotaExperiment(c)}, "requests": {requestsExperiment(c)},
		"latency": {latencyExperiment(c)}, "scale": {scaleExperiment(c)},
		"slow": {slowExperiment(c)}, "tenants": {tenantsExperiment(c)}, "crowded": {crowdedExperiment(c)}, "neighbour": {neighbourExperiment(c)},
		"clusters": {managedExperiment(c)}, "stalled": {stalledExperiment(c)}, "cell": {cellExperiment(c)}, "failed-volumes": {failedVolumesExperiment(c)},
		"watched": {watchedExperiment(c)},
	}
	for _, size := range c.restMachines {
		available["rest"] = append(available["rest"], restExperiment(c, size))
	}
	var chosen []experiment
	for _, name := range groups {
		if slices.Contains(c.rows, name) {
			chosen = append(chosen, available[name]...)
		}
	}
	return chosen
}

func (c *config) providersFor(e experiment) []provider {
	if e.shared || e.size > c.stockLimit {
		return []provider{candor}
	}
	return []provider{candor, stock}
}

func (c *config) sharedArgs() []string {
	return []string{"--kube-api-qps=" + strconv.Itoa(c.kubeQPS), "--kube-api-burst=" + strconv.Itoa(2*c.kubeQPS)}
}

// String states everything that the figures depend on.
func (c *config) String() string {
	cloud := fmt.Sprintf("Simulator: %s a request, %s to build and %s to delete a server, %s to create a volume, %s to change a load balancer.",
		c.latency, c.cloud.BuildTime, c.cloud.DeleteTime, c.cloud.VolumeTime, c.cloud.BalancerTime)
	if onRealCloud() {
		cloud = fmt.Sprintf("Cloud: %q.", os.Getenv(harness.CloudVariable))
	}
	text := fmt.Sprintf("%s\nBoth managers have their default flags but for %s.", cloud, strings.Join(c.sharedArgs(), " "))
	if len(c.candorArgs) > 0 {
		text += " Candor also has " + strings.Join(c.candorArgs, " ") + "."
	}
	return text
}
