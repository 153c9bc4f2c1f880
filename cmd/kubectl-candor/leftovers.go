package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/leftovers"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/stock"
)

type leftoversOptions struct {
	kube          *genericclioptions.ConfigFlags
	format        *format
	allNamespaces bool
	osCloud       string
	named         []string
}

func newLeftovers(name string, flags *genericclioptions.ConfigFlags) *cobra.Command {
	o := &leftoversOptions{kube: flags}
	cmd := &cobra.Command{
		Use:   "leftovers [CLUSTER]",
		Short: "List what Candor or CAPO made in a project and no object accounts for",
		Long: `List what Candor or CAPO made in a project and no object in any namespace accounts for, with its
state. It changes nothing. Another management cluster may own what it lists.

It prints the commands that would remove what is idle. What runs or serves gets one only if
--commands-for names it or its cluster, and a volume or a detached address only if it is named itself.

It looks at the project of the named cluster, of every cluster in the namespace, or of --os-cloud.
The exit code is 0 if there are no leftovers, 1 if there are, and 2 if it cannot tell.`,
		Example: fmt.Sprintf(`  %[1]s leftovers -A                       # the projects of all clusters
  %[1]s leftovers --os-cloud mycloud       # a project that has no cluster left
  %[1]s leftovers --commands-for team/prod # with commands for what that cluster left running`, name),
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeCluster(flags),
		RunE:              o.run,
	}
	o.format = addFormat(cmd)
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Look at the projects of every namespace's clusters")
	cmd.Flags().StringVar(&o.osCloud, "os-cloud", "", "Look at the project of this entry of your own clouds.yaml")
	cmd.Flags().StringSliceVar(&o.named, leftovers.NamingFlag, nil,
		"Also print commands for these, even if they run or hold data: a cluster as NAMESPACE/NAME, an ID or a floating address")
	cmd.MarkFlagsMutuallyExclusive("all-namespaces", "os-cloud")
	return cmd
}

func (o *leftoversOptions) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	reader, err := kube.Connect(ctx, o.kube)
	if err != nil {
		return err
	}
	logins, err := o.logins(ctx, reader, args)
	if err != nil {
		return err
	}
	progress := screen.NewProgress(cmd.ErrOrStderr())
	defer progress.Clear()
	inventories, gaps := survey(ctx, logins, progress.Show)
	accounts, err := leftovers.ReadAccounts(ctx, reader, progress.Show)
	if err != nil {
		return err
	}
	report := leftovers.Report{Projects: []leftovers.Project{}}
	for _, inventory := range inventories {
		progress.Show("Asking Nova about the servers that ports name")
		inventory.AskAboutUnlistedServers(ctx, accounts)
		report.Projects = append(report.Projects, inventory.Find(accounts, o.named))
	}
	progress.Clear()
	if report.Count() > 0 {
		report.Caution = leftovers.Caution
	}

	if err := o.format.write(cmd, report, func(s screen.Screen) string { return report.Text(s, time.Now()) }); err != nil {
		return err
	}
	for _, gap := range gaps {
		cmd.PrintErr(leftovers.Comment("warning: " + gap))
	}
	for _, name := range leftovers.Named(o.named).Unmatched(report) {
		cmd.PrintErr(leftovers.Comment(fmt.Sprintf("warning: --%s %s matches no leftover. It takes NAMESPACE/CLUSTER, an ID or a floating address.", leftovers.NamingFlag, name)))
	}
	switch {
	case report.Count() > 0:
		return exitNotWell
	case len(gaps) > 0:
		return exitCannotTell
	default:
		return nil
	}
}

// login leads to a project, or says why it does not.
type login struct {
	of          string
	credentials *cloud.Credentials
	trouble     *cause.Cause
}

func (o *leftoversOptions) logins(ctx context.Context, reader client.Reader, args []string) (logins []login, err error) {
	if o.osCloud != "" {
		read, err := localCredentials(o.osCloud)
		if err != nil || len(args) > 0 {
			return nil, cmp.Or(err, errors.New("give a cluster or --os-cloud, not both"))
		}
		credentials, trouble := read(infrav1.OpenStackIdentityReference{})
		return []login{{"cloud " + o.osCloud, credentials, trouble}}, nil
	}
	namespace := ""
	if !o.allNamespaces {
		if namespace, err = kube.Namespace(o.kube); err != nil {
			return nil, err
		}
	}
	var clusters infrav1.OpenStackClusterList
	if err := reader.List(ctx, &clusters, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	for _, cluster := range clusters.Items {
		if name := stock.ClusterName(&cluster); len(args) == 0 || args[0] == name {
			credentials, trouble := cloud.NewIdentities(reader, reader, nil).Credentials(ctx, cluster.Namespace, cluster.Spec.IdentityRef, nil)
			logins = append(logins, login{"cluster " + cluster.Namespace + "/" + name, credentials, trouble})
		}
	}
	if len(logins) == 0 {
		return nil, errors.New("found no OpenStack cluster whose project to look at; try -n, -A or --os-cloud")
	}
	return logins, nil
}

// survey reads each project once, and goes on past those that it cannot. It tells each trouble once.
func survey(ctx context.Context, logins []login, progress func(string)) (inventories []*leftovers.Inventory, gaps []string) {
	pool, seen := cloud.NewPool(cloud.DefaultOptions()), map[[2]string]bool{}
	read := func(l login) *cause.Cause {
		if l.trouble != nil {
			return l.trouble
		}
		connection, err := pool.Connect(ctx, l.credentials)
		if err != nil || seen[[2]string{connection.ProjectID, connection.Region}] {
			return cause.Of(err)
		}
		inventory, err := leftovers.Survey(ctx, connection, progress)
		if err == nil {
			inventories, seen[[2]string{connection.ProjectID, connection.Region}] = append(inventories, inventory), true
		}
		return cause.Of(err)
	}
	troubled := map[string][]string{}
	for _, l := range logins {
		if trouble := read(l); trouble != nil {
			troubled[trouble.Text()] = append(troubled[trouble.Text()], l.of)
		}
	}
	for _, trouble := range slices.Sorted(maps.Keys(troubled)) {
		gaps = append(gaps, fmt.Sprintf("cannot read the project of %s: %s", cause.ListNames(troubled[trouble], mostPlaces), trouble))
	}
	return inventories, gaps
}
