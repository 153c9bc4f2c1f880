// Command demo shows machines that fail, say why and recover. It runs the real manager on a test bed, against the
// OpenStack simulator, and listens on loopback only.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/capo-candor/candor/test/bed"
	"github.com/capo-candor/candor/test/harness"
)

const namespace = "demo"

func main() {
	keep := flag.Bool("keep", false, "Stay up after the demo, until interrupted.")
	flag.Parse()
	if err := run(context.Background(), *keep); err != nil {
		fmt.Fprintln(os.Stderr, "The demo failed:", err)
		os.Exit(1)
	}
}

// run needs no signal handler before the end: however this process dies, the bed's processes and files go with it.
func run(ctx context.Context, keep bool) (err error) {
	// The demo never touches a real cloud, whatever the shell has set for the tests.
	if err := os.Unsetenv(harness.CloudVariable); err != nil {
		return err
	}
	heading("Starting Kubernetes, Cluster API, Candor and a simulated OpenStack")
	env, err := harness.Start(ctx, bed.Options{
		Progress: os.Stdout, ORC: bed.CRDsOnly, ProviderLaunch: bed.Launch{Args: []string{"--guest-late-after=3s", "--guest-check-interval=3s"}},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, env.Bed.Stop()) }()
	plugin, err := env.Bed.Builder.Plugin(ctx)
	if err != nil {
		return err
	}

	fmt.Println("  The demo's manager polls and retries every second, and looks for a Node after 3. The defaults are 30 seconds and 2 minutes.")

	err = harness.Run(ctx, "demo", os.Stderr, func(t harness.T) {
		s := env.New(t, harness.Namespace(namespace), harness.NoCluster(), harness.ManagedNetwork())
		tell(s, plugin)
		if keep {
			stay(s, plugin)
		}
		heading("Deleting the cluster, and checking that nothing is left in the cloud")
	})
	if err == nil {
		fmt.Println("  Nothing is left. To look around with kubectl: make demo KEEP=1")
	}
	return err
}

func stay(s *harness.Scenario, plugin string) {
	ctx, stop := signal.NotifyContext(s.Ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	heading("The demo stays up until Ctrl-C. In another shell:")
	fmt.Printf(`  export KUBECONFIG=%s
  export PATH=%s:%s:$PATH
  kubectl -n %[4]s get machines,openstackmachines,openstackservers
  kubectl -n %[4]s describe openstackmachine wrong-image
  kubectl candor why -n %[4]s

The managers' logs are in %[5]s.
`, s.Env.Bed.Kubeconfig, filepath.Dir(s.Env.Bed.Kubectl), filepath.Dir(plugin), namespace, s.Env.Bed.LogDir)
	<-ctx.Done()

	// The user may have paused or broken anything, so there is no orderly deletion to wait for.
	s.Must(s.Env.Bed.Stop())
	os.Exit(0)
}
