// Candor is a drop-in build of Cluster API Provider OpenStack in which every machine is ready or says why not.
package main

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/pflag"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/capo-candor/candor/internal/manager"
	"github.com/capo-candor/candor/internal/version"
)

func main() {
	flags := manager.BindFlags(pflag.CommandLine)
	showVersion := pflag.Bool("version", false, "Print the versions of Candor and of the CAPO that it is built on, and exit.")
	pflag.Parse()
	if *showVersion {
		fmt.Println(version.String())
		return
	}
	if os.Getenv("GOGC") == "" {
		// The peak comes from the garbage of a start, when every object is reconciled at once.
		debug.SetGCPercent(20)
	}
	if err := manager.Run(ctrl.SetupSignalHandler(), flags); err != nil {
		fmt.Fprintln(os.Stderr, "Error:", err)
		os.Exit(1)
	}
}
