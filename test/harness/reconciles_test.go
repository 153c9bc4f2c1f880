package harness

import (
	"fmt"
	"testing"
)

func traceLine(severity, message, kind, id string) string {
	return fmt.Sprintf(`%s0102 03:04:05.000006 7 controller.go:460] %s controller="c" controllerGroup="g" controllerKind=%q %[3]s="ns/worker" `+
		`namespace="ns" name="worker" reconcileID=%q`+"\n", severity, message, kind, id)
}

func TestOnlyAWholeReconcileCounts(t *testing.T) {
	const machine, server = "OpenStackMachine", "OpenStackServer"
	start := traceLine("I", `"Reconciling"`, server, "1")
	for name, c := range map[string]struct {
		log  string
		want []string
	}{
		"successful":      {start + traceLine("I", `"Reconcile successful"`, server, "1"), []string{"OpenStackServer ns/worker"}},
		"requeued":        {start + traceLine("I", `"Reconcile done, requeueing after 1s"`, server, "1"), []string{"OpenStackServer ns/worker"}},
		"failed":          {start + traceLine("E", `"Reconciler error" err="no"`, server, "1"), []string{"OpenStackServer ns/worker"}},
		"still running":   {start + traceLine("I", `"Reconciling ports"`, server, "1"), nil},
		"started earlier": {start + traceLine("I", `"Reconcile successful"`, machine, "0"), nil},
	} {
		if err := Differs(reconciledIn(c.log), c.want); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestTheTraceHidesNoOtherLine(t *testing.T) {
	for line, want := range map[string]bool{
		traceLine("I", `"Reconciling"`, "Kind", "1"):               true,
		traceLine("I", `"Reconcile successful"`, "Kind", "1"):      true,
		traceLine("I", `"Reconciling ports"`, "Kind", "1"):         false,
		traceLine("E", `"Reconciler error" err="no"`, "Kind", "1"): false,
	} {
		if onlyTraced(line) != want {
			t.Errorf("hidden is not %t: %s", want, line)
		}
	}
}
