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
	templateConcurrency                      int
	syncPeriod, joinGrace                    time.Duration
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
	set.IntVar(&f.own.Concurrency, "openstackmachine-concurrency", f.own.Concurrency, "OpenStackMachines, and OpenStackServers, that talk to one project at a time.")
	set.IntVar(&f.own.ClusterConcurrency, "openstackcluster-concurrency", f.own.ClusterConcurrency, "OpenStackClusters that talk to one project at a time.")
	set.IntVar(&f.templateConcurrency, "openstackmachinetemplate-concurrency", 10, "OpenStackMachineTemplates reconciled at a time.")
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
	duration := func(value *time.Duration, name, usage string) { set.DurationVar(value, name, *value, usage) }
	if minutes, err := strconv.Atoi(os.Getenv("CLUSTER_API_OPENSTACK_INSTANCE_CREATE_TIMEOUT")); err == nil && minutes > 0 {
		own.VolumeOverdueAfter = time.Duration(minutes) * time.Minute
	}
	f.joinGrace = 15 * time.Minute

	duration(&own.Fleet.Interval, "cloud-poll-interval", "How often a project's servers are listed at rest.")
	duration(&own.Fleet.BusyInterval, "cloud-busy-poll-interval", "How often they are listed while one is built or deleted.")
	duration(&own.Cloud.RequestTimeout, "cloud-request-timeout", "Time limit for one read from OpenStack, or one login.")
	duration(&own.Cloud.SlowAfter, "cloud-slow-after", "How long a machine waits for an answer before it says that the cloud is slow.")
	set.Float64Var(&own.Cloud.QPS, "cloud-qps", own.Cloud.QPS, "Requests a second to one region of a cloud. An answer of 429 lowers that project's rate for a while.")
	set.IntVar(&own.Cloud.Concurrency, "cloud-concurrency", own.Cloud.Concurrency, "Requests in flight to one region of a cloud. One that has waited a second counts only for its own project.")
	duration(&own.Cloud.LookupTTL, "lookup-cache-ttl", "How long machines share a look-up of an image, flavor, network or group.")
	duration(&own.RetryMaxDelay, "retry-max-delay", "Longest pause before a machine, cluster or pool that is held up tries again.")
	duration(&own.Cloud.RejectionMaxDelay, "credentials-retry-max-delay", "Longest pause between logins with credentials that Keystone rejects.")
	duration(&own.BuildOverdueAfter, "build-overdue-after", "How long a server may be in BUILD before it is called overdue.")
	duration(&own.VolumeOverdueAfter, "volume-overdue-after", "How long a volume may take to become available before it is called overdue.")
	duration(&own.MemberOverdueAfter, "member-overdue-after", "How long a load balancer member may be pending before that is an error.")
	duration(&own.LoadBalancerOverdueAfter, "load-balancer-overdue-after", "How long a cluster's load balancer may be pending before it is called overdue.")
	duration(&own.CleanupGrace, "cleanup-grace", "How long a load balancer member, volume or sub-port that will not go may delay a deletion.")
	duration(&own.LateCreateWindow, "late-create-window", "How long to look for duplicates after a create whose answer was lost.")
	duration(&f.joinGrace, "node-join-grace", "How long a machine may take to join before the cluster summary lists it.")
	set.BoolVar(&own.RetryFailedBuilds, "retry-failed-builds", false, "Repeat a build that fails before any guest has run, where no annotation says otherwise.")
	duration(&own.GuestLateAfter, "guest-late-after", "How long a server may be ACTIVE without a Node before its machine gets GuestBootstrapped.")
	duration(&own.GuestCheckInterval, "guest-check-interval", "Pause between the first 14 looks at such a machine's console log.")
	set.BoolVar(&own.ReadConsoles, "read-consoles", own.ReadConsoles, "Read the console log of such a machine.")
	for _, timer := range f.timers() {
		duration(timer.value, timer.name, timer.usage+" The default is "+timer.follows+".")
	}
	set.StringVar(&f.webhookHost, "webhook-host", "", "Address that the webhooks listen on. The default is all.")
	set.StringVar(&f.leaseNamespace, "leader-elect-namespace", "", "Namespace of the lease. The default is the pod's.")
}

// timer is a flag that follows another while it is 0.
type timer struct {
	value                *time.Duration
	name, follows, usage string
}

func (f *Flags) timers() []timer {
	const retry, overdue = "--retry-max-delay", "--volume-overdue-after"
	server, machine := &f.own.ServerTimers, &f.own.MachineTimers
	const request, credentials = "--cloud-request-timeout", "--credentials-retry-max-delay"
	cloud := &f.own.Cloud
	return []timer{
		{&cloud.WriteTimeout, "cloud-write-timeout", "twice " + request, "Time limit for one write to OpenStack. CAPO's own controllers get five times as long."},
		{&cloud.ListTimeout, "cloud-list-timeout", request, "Time limit for one page of a list of a project's servers or volumes."},
		{&cloud.LoginRetryDelay, "login-retry-delay", "a sixtieth of " + credentials, "Pause after a login that failed for an outage."},
		{&cloud.ReloginDelay, "relogin-delay", "a tenth of " + credentials, "Pause between logins while a service refuses new tokens or is missing from the catalog."},
		{&server.CreateRepeatAfter, "create-repeat-after", retry, "How long a server whose create got no answer is looked for before it is asked for again."},
		{&server.DuplicateCheckInterval, "duplicate-check-interval", retry, "How often the result of such a create is looked for."},
		{&server.SharedRetryInterval, "shared-retry-interval", "a third of " + retry, "How often one of many machines that wait for the same thing tries."},
		{&server.VolumeReplaceAfter, "volume-replace-after", retry, "How old a volume in error is before it is replaced."},
		{&server.AddressOverdueAfter, "address-overdue-after", overdue, "How long a pool may take to give an address before that is an error."},
		{&server.DeleteOverdueAfter, "delete-overdue-after", overdue, "How long a server or volume may take to go before that is an error."},
		{&server.DeleteRepeatAfter, "delete-repeat-after", "three times --cloud-poll-interval", "When Nova is asked again to delete a server that is still there."},
		{&server.BuildRetryDelay, "build-retry-delay", retry, "Pause before a failed build is repeated. It doubles with each failure."},
		{&server.BuildRetryMaxDelay, "build-retry-max-delay", "20 times --build-retry-delay", "Longest pause before a failed build is repeated."},
		{&machine.MemberReplaceAfter, "member-replace-after", retry, "How old a load balancer member in ERROR is before it is replaced."},
		{&machine.IngressCheckInterval, "ingress-check-interval", "to check only at each reconcile", "How often a control plane's members or floating IP are checked between its reconciles."},
		{&machine.FloatingIPCheckInterval, "floating-ip-check-interval", retry, "How often the API floating IP is checked while a control plane is not ready."},
	}
}

// validate refuses values that would stall the controllers or make them spin.
func (f *Flags) validate() error {
	var problems []error
	if f.set.NArg() > 0 {
		problems = append(problems, fmt.Errorf("unexpected argument %q: the manager takes only flags", f.set.Arg(0)))
	}
	own := f.own
	for _, setting := range []struct {
		name     string
		positive bool
	}{
		{"cloud-poll-interval", own.Fleet.Interval > 0},
		{"cloud-busy-poll-interval", own.Fleet.BusyInterval > 0},
		{"cloud-request-timeout", own.Cloud.RequestTimeout > 0},
		{"cloud-slow-after", own.Cloud.SlowAfter > 0},
		{"cloud-qps", own.Cloud.QPS > 0},
		{"cloud-concurrency", own.Cloud.Concurrency > 0},
		{"retry-max-delay", own.RetryMaxDelay > 0},
		{"credentials-retry-max-delay", own.Cloud.RejectionMaxDelay > 0},
		{"build-overdue-after", own.BuildOverdueAfter > 0},
		{"volume-overdue-after", own.VolumeOverdueAfter > 0},
		{"member-overdue-after", own.MemberOverdueAfter > 0},
		{"load-balancer-overdue-after", own.LoadBalancerOverdueAfter > 0},
		{"guest-late-after", own.GuestLateAfter > 0},
		{"guest-check-interval", own.GuestCheckInterval > 0},
		{"openstackmachine-concurrency", own.Concurrency > 0},
	} {
		if !setting.positive {
			problems = append(problems, fmt.Errorf("--%s must be greater than 0, not %s", setting.name, f.set.Lookup(setting.name).Value))
		}
	}
	for _, timer := range f.timers() {
		if *timer.value < 0 {
			problems = append(problems, fmt.Errorf("--%s must not be negative, as %s is", timer.name, *timer.value))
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
