package main

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/why"
	"github.com/capo-candor/candor/internal/timers"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/diagnosis"
	"github.com/capo-candor/candor/pkg/inquiry"
)

// A watch looks again after a change, but no sooner and no later than this.
const (
	shortestWatchPause = time.Second
	longestWatchPause  = 15 * time.Second
)

const askCloudFlag = "ask-cloud"

type whyOptions struct {
	kube                 *genericclioptions.ConfigFlags
	format               *format
	allNamespaces, watch bool
	joinGrace            time.Duration
	console, askCloud    bool
	osCloud, selector    string
	cloud                cloud.Options
	timers               timers.Timers
}

func newWhy(name string, flags *genericclioptions.ConfigFlags) *cobra.Command {
	o := &whyOptions{kube: flags, cloud: cloud.DefaultOptions(), timers: timers.Defaults()}
	// A watch sees what has changed in the cloud at its next look.
	o.cloud.LookupTTL = longestWatchPause
	cmd := &cobra.Command{
		Use:   "why [CLUSTER | KIND/NAME]",
		Short: "Show which machines are not ready, and why",
		Long: `Show clusters, their node groups, and the machines that are not ready, grouped by cause.
Where the provider is not Candor, it logs in with the cluster's Secret and asks the cloud itself. It changes nothing.

KIND is cluster, openstackcluster, kubeadmcontrolplane, machinedeployment, machine, openstackmachine or openstackserver.
The exit code is 0 if all is well, 1 if something is not, and 2 if it cannot tell.`,
		Example: fmt.Sprintf(`  %[1]s why                          # every cluster in the namespace
  %[1]s why prod --watch             # one cluster, as it changes
  %[1]s why md/prod-workers          # one node group
  %[1]s why --console prod-workers-x # the end of a machine's console log
  %[1]s why -A -o status-reason      # one line for each cluster, as Magnum shows it`, name),
		Args:              cobra.MaximumNArgs(2),
		ValidArgsFunction: o.completeTarget,
		RunE:              o.run,
	}
	o.format = addFormat(cmd, statusReasonFormat)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Look in every namespace")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "Show only the Clusters, MachineDeployments and Machines whose labels match, such as env=prod")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Print again whenever the answer changes, until interrupted")
	cmd.Flags().DurationVar(&o.joinGrace, "node-join-grace", diagnosis.DefaultJoinGrace, "How long a machine may take to bootstrap and join before that counts as a problem")
	cmd.Flags().BoolVar(&o.console, "console", false, "Print the end of the named machine's console log instead, without secrets and escapes")
	cmd.Flags().StringVar(&o.osCloud, "os-cloud", "", "Use this entry of your own clouds.yaml instead of the cluster's Secret")
	cmd.Flags().BoolVar(&o.askCloud, askCloudFlag, true, "Ask the cloud where the provider is not Candor; if given, also where Candor has reported, as after a rollback")
	addCloudTimeout(cmd, &o.cloud)
	for _, row := range o.timers.Table() {
		if strings.HasSuffix(row.Flag, "-overdue-after") {
			cmd.Flags().DurationVar(row.Value, row.Flag, *row.Value, o.timers.Usage(row))
		}
	}
	for _, other := range []string{"watch", "all-namespaces", "output", "selector"} {
		cmd.MarkFlagsMutuallyExclusive("console", other)
	}
	return cmd
}

func (o *whyOptions) namespace() (string, error) {
	if o.allNamespaces {
		return "", nil
	}
	return kube.Namespace(o.kube)
}

func (o *whyOptions) run(cmd *cobra.Command, args []string) error {
	namespace, err := o.namespace()
	if err != nil {
		return err
	}
	if o.console {
		return o.printConsole(cmd, namespace, args)
	}
	target, err := why.ParseTarget(namespace, args)
	if err != nil {
		return err
	}
	if o.selector != "" {
		if len(args) > 0 {
			return errors.New("give a name or a selector, not both")
		}
		if target.Selector, err = labels.Parse(o.selector); err != nil {
			return fmt.Errorf("invalid selector: %w", err)
		}
	}
	c, err := kube.Connect(cmd.Context(), o.kube)
	if err != nil {
		return err
	}
	gather, err := o.gatherer(cmd, c, target)
	if err != nil {
		return err
	}
	if o.watch {
		return o.follow(cmd, c, gather)
	}
	report, err := gather().Explain(time.Now(), o.joinGrace)
	if err != nil {
		return err
	}
	if err := o.print(cmd, report); err != nil {
		return err
	}
	return exitFor(report.Verdict)
}

// gatherer keeps its logins from one look to the next.
func (o *whyOptions) gatherer(cmd *cobra.Command, reader client.Reader, target why.Target) (func() *why.Snapshot, error) {
	credentials, err := localCredentials(o.osCloud)
	progress := screen.NewProgress(cmd.ErrOrStderr())
	options := inquiry.Options{
		Pool: cloud.NewPool(o.cloud), Management: reader, Credentials: credentials, Timers: o.timers.Resolved(),
		Always: cmd.Flags().Changed(askCloudFlag), Progress: progress.Show,
	}
	return func() *why.Snapshot {
		defer progress.Clear()
		snapshot := why.Gather(cmd.Context(), reader, target, progress.Show)
		if o.askCloud {
			snapshot.AskCloud(cmd.Context(), options)
		}
		return snapshot
	}, errors.Join(err, o.timers.Validate())
}

func exitFor(verdict why.Verdict) error {
	switch verdict {
	case why.Well:
		return nil
	case why.NotWell:
		return exitNotWell
	default:
		return exitCannotTell
	}
}

// follow outlasts a missing target or API server, and ends with the exit code of its last answer.
func (o *whyOptions) follow(cmd *cobra.Command, c client.WithWatch, gather func() *why.Snapshot) error {
	ctx := cmd.Context()
	var (
		last    why.Report
		lastErr string
	)
	for {
		snapshot := gather()
		if ctx.Err() != nil {
			return exitFor(last.Verdict)
		}
		report, err := snapshot.Explain(time.Now(), o.joinGrace)
		switch {
		case err != nil && err.Error() != lastErr:
			cmd.PrintErrln("waiting:", screen.Printable(err.Error()))
			lastErr = err.Error()
		case err == nil && !reflect.DeepEqual(report, last):
			if o.format.name == textFormat {
				cmd.Printf("── %s ──\n", time.Now().Format(time.TimeOnly))
			}
			if err := o.print(cmd, report); err != nil {
				return err
			}
			lastErr = ""
		}
		last = report

		patience, cancel := context.WithTimeout(ctx, longestWatchPause)
		if snapshot.AskedCloud() {
			// Each look costs the cloud its lists.
			<-patience.Done()
		} else {
			snapshot.AwaitChange(patience, c)
		}
		cancel()
		select {
		case <-ctx.Done():
		case <-time.After(shortestWatchPause):
		}
	}
}

func (o *whyOptions) print(cmd *cobra.Command, report why.Report) error {
	err := o.format.write(cmd, report, func(s screen.Screen) string {
		if o.format.name == statusReasonFormat {
			return report.StatusReasons(o.allNamespaces)
		}
		return report.Text(s, time.Now())
	})
	for _, gap := range report.Gaps() {
		cmd.PrintErrln("warning:", screen.Printable(gap))
	}
	return err
}
