// Command kubectl-candor tells why clusters are not ready, checks them against the cloud, and finds leftovers.
// Under the name clusterctl-candor it is a plugin of clusterctl, and as kubectl_complete-candor it completes for kubectl.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // kubectl knows this provider too.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
	"github.com/capo-candor/candor/internal/version"
)

// exitCode is an error that has been reported already.
type exitCode int

const (
	exitNotWell    exitCode = 1
	exitCannotTell exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked, such as on standard input.
	context.AfterFunc(ctx, stop)
	os.Exit(run(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

func run(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	name, args := "kubectl candor", append([]string{}, argv[1:]...)
	switch program := filepath.Base(argv[0]); {
	case strings.HasPrefix(program, "clusterctl-"):
		name = "clusterctl candor"
	case strings.HasPrefix(program, "kubectl_complete-"):
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root := newRoot(name)
	root.SetArgs(args)
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)

	var code exitCode
	if err := root.ExecuteContext(ctx); err != nil && !errors.As(err, &code) {
		for line := range strings.Lines("error: " + err.Error()) {
			root.PrintErrln(strings.TrimRight(screen.Printable(line), " "))
		}
		code = exitCannotTell
	}
	return int(code)
}

func newRoot(name string) *cobra.Command {
	root := &cobra.Command{
		Use:           strings.ReplaceAll(name, " ", "-"),
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: name},
		Short:         "Tell why OpenStack clusters are not ready, check them against the cloud, and find leftovers",
		Version:       version.Candor,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	flags := genericclioptions.NewConfigFlags(false)
	flags.CacheDir = nil
	flags.AddFlags(root.PersistentFlags())
	completeKubeFlags(root, flags)
	root.AddCommand(newWhy(name, flags), newCheck(name, flags), newLeftovers(name, flags), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { cmd.Printf("%s version %s\n", name, root.Version) },
	})
	return root
}
