// Command magnum runs a management cluster for a Magnum on this machine: the test bed, with Cluster API's kubeadm
// providers. It prints the path of a kubeconfig, and runs until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/capo-candor/candor/test/bed"
)

func main() {
	crdsOnly := flag.Bool("crds-only", false, "Serve the CRDs and run no controller.")
	logs := flag.String("logs", "", "A `directory` for the log files.")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *crdsOnly, *logs)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, crdsOnly bool, logs string) (err error) {
	options := bed.Options{ORC: bed.CRDsOnly, LogDir: logs, Progress: os.Stderr}
	options.CAPILaunch.Args = []string{bed.TopologyGate}
	if crdsOnly {
		options.CAPI, options.Provider, options.ORC = bed.CRDsOnly, bed.CRDsOnly, bed.Absent
	}
	b, err := bed.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()

	stop, err := b.InstallKubeadm(ctx, options.CAPI)
	if err != nil {
		return err
	}
	fmt.Println(b.Kubeconfig)
	<-ctx.Done()
	return stop()
}
