// Command magnum runs a management cluster for a Magnum on this machine: the test bed, with Cluster API's kubeadm
// providers. It prints the path of a kubeconfig, and runs until it is interrupted.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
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
	if crdsOnly {
		options.CAPI, options.Provider, options.ORC = bed.CRDsOnly, bed.CRDsOnly, bed.Absent
	} else if err := requireLoopbackOnly(); err != nil {
		return err
	}
	b, err := bed.Start(ctx, options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.Stop()) }()

	for _, p := range kubeadmProviders {
		if crdsOnly {
			err = p.installCRDs(ctx, b, nil)
		} else {
			var stop func() error
			if stop, err = p.start(ctx, b); err == nil {
				defer func() { err = errors.Join(err, stop()) }()
			}
		}
		if err != nil {
			return fmt.Errorf("setting up %s: %w", p.name, err)
		}
	}
	fmt.Println(b.Kubeconfig)
	<-ctx.Done()
	return nil
}

func requireLoopbackOnly() error {
	interfaces, err := net.Interfaces()
	if err != nil {
		return err
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			return fmt.Errorf("%s is up, and Cluster API dials each cluster's endpoint: use a network namespace that has only lo", i.Name)
		}
	}
	return nil
}
