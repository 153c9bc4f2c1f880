package harness

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	infrav1alpha1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1alpha1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// TraceFlag has controller-runtime log the start and the end of every reconcile, in stock as in Candor.
// Consistently needs it, and StockFlags and CandorFlags include it.
const TraceFlag = "--vmodule=controller=5"

// A change of labels queues an object, even a paused one. No controller reads this one.
const (
	addWakeLabel    = `{"metadata":{"labels":{"candor.test/observed":"true"}}}`
	removeWakeLabel = `{"metadata":{"labels":{"candor.test/observed":null}}}`
)

var (
	traceMessage = regexp.MustCompile(`^[^"]*"(Reconciling|Reconcile successful|Reconcile done[^"]*|Reconciler error)" `)
	traceFields  = regexp.MustCompile(` controllerKind="(\w+)" \w+="([^"]+)".* reconcileID="([^"]+)"`)
)

// onlyTraced picks the lines that a manager without TraceFlag would not have logged.
func onlyTraced(line string) bool {
	return strings.HasPrefix(line, "I") && strings.Contains(line, `] "Reconcil`) && traceMessage.MatchString(line)
}

// reconciledIn returns the objects, as "Kind namespace/name", that have a reconcile which both starts and ends in log.
func reconciledIn(log string) (objects []string) {
	started := map[string]bool{}
	for line := range strings.Lines(log) {
		message := traceMessage.FindStringSubmatch(line)
		if message == nil {
			continue
		}
		switch fields := traceFields.FindStringSubmatch(line); {
		case fields == nil:
		case message[1] == "Reconciling":
			started[fields[3]] = true
		case started[fields[3]]:
			objects = append(objects, fields[1]+" "+fields[2])
		}
	}
	return objects
}

// wake patches objects, and returns a check that the provider has since reconciled each of them.
// It passes over an object that is gone, but not over all of them.
func (s *Scenario) wake(objects []client.Object, patch string) (reconciled func() error) {
	s.T.Helper()
	path := s.Env.Bed.Provider.LogPath()
	before, err := os.Stat(path)
	s.Must(err)
	var awaited []string
	for _, object := range objects {
		kind, err := s.Client.GroupVersionKindFor(object)
		s.Must(err)
		// The caller's object keeps its content.
		scratch, _ := object.DeepCopyObject().(client.Object)
		if err := s.Client.Patch(s.Ctx, scratch, client.RawPatch(types.MergePatchType, []byte(patch))); !apierrors.IsNotFound(err) {
			s.Must(err)
			awaited = append(awaited, kind.Kind+" "+client.ObjectKeyFromObject(object).String())
		}
	}
	if len(awaited) == 0 {
		s.T.Fatalf("there is no object for the manager to reconcile")
	}
	return func() error {
		done := reconciledIn(s.readFrom(path, before.Size()))
		if awaited = slices.DeleteFunc(awaited, func(object string) bool { return slices.Contains(done, object) }); len(awaited) > 0 {
			return fmt.Errorf("the log shows no reconcile of %s (it takes %s to show any)", strings.Join(awaited, ", "), TraceFlag)
		}
		return nil
	}
}

func (s *Scenario) readFrom(path string, offset int64) string {
	s.T.Helper()
	file, err := os.Open(path)
	s.Must(err)
	_, seekErr := file.Seek(offset, io.SeekStart)
	content, err := io.ReadAll(file)
	s.Must(errors.Join(seekErr, err, file.Close()))
	return string(content)
}

func (s *Scenario) machinesAndServers() []client.Object {
	s.T.Helper()
	machines, err := s.list(&infrav1.OpenStackMachineList{})
	s.Must(err)
	servers, err := s.list(&infrav1alpha1.OpenStackServerList{})
	s.Must(err)
	return append(machines, servers...)
}
