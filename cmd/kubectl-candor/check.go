package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/kube"
	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/pkg/preflight"
	"github.com/capo-candor/candor/pkg/preflight/manifest"
)

// memoryGoal has the garbage collector work harder while one very large document is parsed.
const memoryGoal = 400 << 20

var manifestExtensions = []string{"yaml", "yml", "json"}

type checkOptions struct {
	kube          *genericclioptions.ConfigFlags
	format        *format
	files         []string
	osCloud       string
	allNamespaces bool
	cloud         cloud.Options
}

func newCheck(name string, flags *genericclioptions.ConfigFlags) *cobra.Command {
	o := &checkOptions{kube: flags, cloud: cloud.DefaultOptions()}
	o.cloud.LookupTTL = time.Hour
	cmd := &cobra.Command{
		Use:   "check -f FILE | CLUSTER [-f FILE] | -A",
		Short: "Test a cluster's manifests, a running cluster or a change to one against the cloud",
		Long: `Test a cluster's manifests against the cloud, changing nothing: credentials, image, flavor and their
fit, keypair, zones, networks, groups, volume types, and whether quota has room for all the replicas.

With the name of a running Cluster, it tests that, and the files as a change to it: what is replaced or
deleted, what the webhook refuses, and whether there is room for the rollout.
An object that the manifests name and lack, such as a Secret, is read from the management cluster.
The exit code is 0 if there is no problem, 1 if there is one, and 2 if something could not be checked.`,
		Example: fmt.Sprintf(`  %[1]s check -f cluster.yaml
  clusterctl generate cluster prod | %[1]s check -f -
  helm template prod ./chart | %[1]s check -f - --os-cloud mycloud
  %[1]s check prod -f larger-workers.yaml
  %[1]s check -A`, name),
		Args: func(_ *cobra.Command, args []string) error {
			if o.allNamespaces && len(args) > 0 {
				return errors.New("give a Cluster's name or -A, not both")
			}
			if len(args) > 1 || len(args)+len(o.files) == 0 && !o.allNamespaces {
				return errors.New("name one running Cluster, or all with -A, or each manifest with -f FILE, or use -f - for standard input")
			}
			return nil
		},
		ValidArgsFunction: completeCluster(flags),
		RunE:              o.run,
	}
	o.format = addFormat(cmd)
	cmd.Flags().StringArrayVarP(&o.files, "filename", "f", nil, "A file, a directory of files, or - for standard input; may be repeated")
	cmd.Flags().StringVar(&o.osCloud, "os-cloud", "", "Use this entry of your own clouds.yaml instead of the credentials that the manifests name")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Check every running cluster, in all namespaces")
	addCloudTimeout(cmd, &o.cloud)
	cobra.CheckErr(cmd.MarkFlagFilename("filename", manifestExtensions...))
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, args []string) error {
	debug.SetMemoryLimit(memoryGoal)
	namespace, err := kube.Namespace(o.kube)
	if err != nil {
		return err
	}
	files := &manifest.Set{Namespace: namespace}
	credentials, err := localCredentials(o.osCloud)
	for _, path := range o.files {
		err = errors.Join(err, readPath(files, path, cmd))
	}
	if err != nil {
		return err
	}
	progress := screen.NewProgress(cmd.ErrOrStderr())
	report, err := preflight.Check(cmd.Context(), files, preflight.Options{
		Pool: cloud.NewPool(o.cloud), Credentials: credentials, Progress: progress.Show,
		Cluster: strings.Join(args, ""), All: o.allNamespaces,
		Management: func() (client.Reader, error) { return kube.Connect(cmd.Context(), o.kube) },
	})
	progress.Clear()
	if err != nil {
		return err
	}

	switch err := o.format.write(cmd, report, func(s screen.Screen) string { return s.Tree(checkTree(report, o.allNamespaces)) }); {
	case err != nil:
		return err
	case report.Count(preflight.Problem) > 0:
		return exitNotWell
	case report.Count(preflight.Unchecked) > 0:
		return exitCannotTell
	default:
		return nil
	}
}

func readPath(files *manifest.Set, path string, cmd *cobra.Command) error {
	if path == "-" {
		if in, ok := cmd.InOrStdin().(*os.File); ok && term.IsTerminal(int(in.Fd())) {
			cmd.PrintErrln("Reading manifests from the terminal; end them with Ctrl-D.")
		}
		return files.Read("stdin", cmd.InOrStdin())
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return readFile(files, path)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains(manifestExtensions, strings.TrimPrefix(filepath.Ext(entry.Name()), ".")) {
			err = errors.Join(err, readFile(files, filepath.Join(path, entry.Name())))
		}
	}
	return err
}

func readFile(files *manifest.Set, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(files.Read(path, file), file.Close())
}
