package manager

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	logsv1 "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // --logging-format=json
	"sigs.k8s.io/cluster-api-provider-openstack/feature"
	capiflags "sigs.k8s.io/cluster-api/util/flags"

	"github.com/capo-candor/candor/controllers"
)

// Flags holds the manager's settings: all of stock's, and Candor's own.
type Flags struct {
	set *pflag.FlagSet

	logs    *logs.Options
	serving capiflags.ManagerOptions
	own     controllers.Options

	leaderElect                              bool
	leaseNamespace                           string
	leaseDuration, renewDeadline, leaseRetry time.Duration
	namespace, caFile                        string
	profilerAddress, healthAddress           string
	webhookHost, webhookCertDir              string
	webhookPort                              int
	syncPeriod                               time.Duration
	kubeQPS                                  float32
	kubeBurst                                int
	skippedMigrations                        []string
}

// BindFlags defines the flags on a set.
func BindFlags(set *pflag.FlagSet) *Flags {
	f := &Flags{set: set, logs: logs.NewOptions(), own: controllers.DefaultOptions()}
	set.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	logs.AddFlags(set, logs.SkipLoggingConfigurationFlags())
	logsv1.AddFlags(f.logs, set)
	capiflags.AddManagerOptions(set, &f.serving)
	feature.MutableGates.AddFlag(set)
	set.AddGoFlagSet(flag.CommandLine)
	f.bindStock()
	f.bindOwn()
	return f
}

func (f *Flags) bindStock() {
	set := f.set
	set.StringVar(&f.namespace, "namespace", "", "Reconcile only the objects in this namespace. The default is all.")
	set.StringVar(&f.own.WatchFilter, "watch-filter", "", "Reconcile only the objects whose cluster.x-k8s.io/watch-filter label has this value.")
	set.StringVar(&f.caFile, "ca-certs", "", "PEM file with the CAs to trust for a cloud whose Secret has no cacert.")
	set.DurationVar(&f.syncPeriod, "sync-period", 10*time.Minute, "How often every object is reconciled without a change.")
	set.IntVar(&f.own.MachineConcurrency, "openstackmachine-concurrency", f.own.MachineConcurrency, "OpenStackServers that talk to one project at a time. Half as many OpenStackMachines do.")
	set.IntVar(&f.own.ClusterConcurrency, "openstackcluster-concurrency", f.own.ClusterConcurrency, "OpenStackClusters that talk to one project at a time.")
	set.IntVar(&f.own.TemplateConcurrency, "openstackmachinetemplate-concurrency", f.own.TemplateConcurrency, "OpenStackMachineTemplates reconciled at a time.")
	set.Float32Var(&f.kubeQPS, "kube-api-qps", 100, "Requests a second to the Kubernetes API, for each kind.")
	set.IntVar(&f.kubeBurst, "kube-api-burst", 200, "Requests to the Kubernetes API in one burst, for each kind.")

	set.BoolVar(&f.leaderElect, "leader-elect", false, "Work only while holding the lease, so that several replicas can run.")
	set.DurationVar(&f.leaseDuration, "leader-elect-lease-duration", 15*time.Second, "How long other replicas wait for a lease that is not renewed.")
	set.DurationVar(&f.renewDeadline, "leader-elect-renew-deadline", 10*time.Second, "How long the leader tries to renew its lease before it exits.")
	set.DurationVar(&f.leaseRetry, "leader-elect-retry-period", 2*time.Second, "Pause between tries to take or renew the lease.")

	set.IntVar(&f.webhookPort, "webhook-port", 9443, "Port of the webhooks.")
	set.StringVar(&f.webhookCertDir, "webhook-cert-dir", "/tmp/k8s-webhook-server/serving-certs/", "Directory with the webhooks' tls.crt and tls.key.")
	set.StringVar(&f.healthAddress, "health-addr", ":9440", "Address of /healthz and /readyz.")
	set.StringVar(&f.profilerAddress, "profiler-address", "", "Address of Go's profiler, such as localhost:6060. The default is none.")
	set.StringArrayVar(&f.skippedMigrations, "skip-crd-migration-phases", nil, "A phase of CRD migration to leave out: StorageVersionMigration or CleanupManagedFields.")

	set.String("lb-provider", "amphora", "No effect, as in stock CAPO.")
	set.Int("scope-cache-max-size", 10, "No effect: a connection is kept for every credential in use.")
}

func (f *Flags) bindOwn() {
	set, own := f.set, &f.own
	if minutes, err := strconv.Atoi(os.Getenv("CLUSTER_API_OPENSTACK_INSTANCE_CREATE_TIMEOUT")); err == nil && minutes > 0 {
		own.VolumeOverdueAfter = time.Duration(minutes) * time.Minute
	}
	for _, timer := range own.Table() {
		set.DurationVar(timer.Value, timer.Flag, *timer.Value, own.Usage(timer))
	}
	set.Float64Var(&own.CloudQPS, "cloud-qps", own.CloudQPS, "Requests a second to one region of a cloud. An answer of 429 lowers that project's rate for a while.")
	set.IntVar(&own.CloudConcurrency, "cloud-concurrency", own.CloudConcurrency, "Requests in flight to one region of a cloud. One that has waited a second counts only for its own project.")
	set.BoolVar(&own.RetryFailedBuilds, "retry-failed-builds", false, "Repeat a build that fails before any guest has run, where no annotation says otherwise.")
	set.BoolVar(&own.ReadConsoles, "read-consoles", own.ReadConsoles, "Read the console log of a machine whose Node is late.")
	set.StringVar(&f.webhookHost, "webhook-host", "", "Address that the webhooks listen on. The default is all.")
	set.StringVar(&f.leaseNamespace, "leader-elect-namespace", "", "Namespace of the lease. The default is the pod's.")
}

// validate refuses values that would stall the controllers or make them spin.
func (f *Flags) validate() error {
	problems := []error{f.own.Validate()}
	if f.set.NArg() > 0 {
		problems = append(problems, fmt.Errorf("unexpected argument %q: the manager takes only flags", f.set.Arg(0)))
	}
	own := f.own
	for _, setting := range []struct {
		name     string
		positive bool
	}{
		{"cloud-qps", own.CloudQPS > 0},
		{"cloud-concurrency", own.CloudConcurrency > 0},
		{"openstackmachine-concurrency", own.MachineConcurrency > 0},
	} {
		if !setting.positive {
			problems = append(problems, fmt.Errorf("--%s must be greater than 0, not %s", setting.name, f.set.Lookup(setting.name).Value))
		}
	}
	return errors.Join(problems...)
}

// limitVerbosity stops short of level 8, from which client-go logs the bodies of Secrets.
func (f *Flags) limitVerbosity() {
	const highest = 7
	f.logs.Verbosity = min(f.logs.Verbosity, highest)
	for i := range f.logs.VModule {
		f.logs.VModule[i].Verbosity = min(f.logs.VModule[i].Verbosity, highest)
	}
}
