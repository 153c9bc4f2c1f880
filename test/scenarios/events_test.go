package scenarios

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	conditions "sigs.k8s.io/cluster-api/util/deprecated/v1beta1/conditions"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/fixture"
	"github.com/capo-candor/candor/test/harness"
	"github.com/capo-candor/candor/test/tenant"
)

// story lists a machine's Warnings and recoveries, each as often as it was told, in order of the alphabet.
func story(s *harness.Scenario, m *harness.Machine) (told []string) {
	for _, event := range s.Events(m.Name) {
		if event.Type == corev1.EventTypeWarning || event.Reason == api.RecoveredEvent {
			told = append(told, slices.Repeat([]string{event.Type + " " + event.Reason}, max(int(event.Count), 1))...)
		}
	}
	return sorted(told...)
}

func TestOneEventForEachCause(t *testing.T) {
	s := harness.New(t)
	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 0))
	retries := s.Proxy.Add(aServer.creates(faults.Pass()))
	m := s.Machine("worker", harness.Bootstrap("late")).Says(api.BootstrapDataNotFoundReason)
	s.Create(s.BootstrapSecret("late", "#cloud-config "+rand.Text()))
	m.Says(api.QuotaExceededReason)
	awaitHits(s, retries, 4)

	s.Must(s.Project.SetQuota(s.Ctx, tenant.Instances, 1))
	m.Ready()

	s.HasEvent(m.Name, api.RecoveredEvent, api.QuotaExceededReason)
	harness.Equal(s, "the Events", story(s, m), []string{"Normal Recovered", "Warning BootstrapDataNotFound", "Warning QuotaExceeded"})
	warning := s.HasEvent(m.Name, api.QuotaExceededReason, "Quota exceeded for instances")
	harness.Equal(s, "what the Warning is about", warning.InvolvedObject.Kind, "OpenStackMachine")
	if !regexp.MustCompile(`req-[0-9a-f-]{36}`).MatchString(warning.Message) {
		t.Errorf("the Warning has no request ID: %s", warning.Message)
	}
}

func TestAlternatingCausesRaiseNoStorm(t *testing.T) {
	s := harness.New(t)
	var turn atomic.Int32
	failures := []faults.Action{faults.GatewayError(http.StatusServiceUnavailable), faults.Break()}
	flapping := s.Proxy.Add(aPort.creates(func(ctx context.Context, forward faults.Forward) (*http.Response, error) {
		return failures[turn.Add(1)%2](ctx, forward)
	}))
	m := s.Machine("worker")
	awaitHits(s, flapping, 7)

	flapping.Remove()
	m.Ready()

	s.HasEvent(m.Name, api.RecoveredEvent)
	harness.Equal(s, "the Events", story(s, m), []string{"Normal Recovered", "Warning CloudUnavailable", "Warning CloudUnreachable"})
}

// Each try that may have landed costs the machine its ports.
func TestRepeatedCreatesRaiseNoStorm(t *testing.T) {
	s := harness.New(t)
	outage := s.Proxy.Add(aServer.creates(faults.GatewayError(http.StatusBadGateway)))
	m := s.Machine("worker")
	awaitHits(s, outage, 3)

	outage.Remove()
	m.Ready()

	s.HasEvent(m.Name, api.RecoveredEvent)
	harness.Equal(s, "requests for a port", len(aPort.requests(s)), len(aServer.requests(s)))
	harness.Equal(s, "Events about ports", timesTold(s, m, "Successfuldeleteport"), 0)
}

// Cluster API groups machines by their message.
func TestOneCauseGivesOneMessage(t *testing.T) {
	s := harness.New(t)
	var messages []string

	for _, m := range workers(s, 2, harness.Flavor(tenant.ImpossibleFlavor)) {
		messages = append(messages, conditions.GetMessage(m.Says(api.NoValidHostReason).OpenStackMachine(), api.ReadyCondition))
		s.HasEvent(m.Name, api.NoValidHostReason, m.InstanceID())
	}

	harness.Equal(s, "the second machine's message", messages[1], messages[0])
}

// The checker searches the log for each password, token and piece of user data when the scenario ends.
func verboseLogHoldsNoSecret(s *harness.Scenario) {
	data := "#cloud-config " + rand.Text() + rand.Text()
	s.Create(s.BootstrapSecret("echoed", data))
	echo := s.Proxy.Add(aServer.creates(faults.Answer(http.StatusBadRequest, fmt.Sprintf(
		`{"badRequest": {"code": 400, "message": "Invalid input for field/attribute user_data. Value: %s. '%[1]s' is too long"}}`,
		base64.StdEncoding.EncodeToString([]byte(data))))))
	_, cloudsYAML := newApplicationCredential(s)
	wrong := wrongPassword(s)
	s.Create(s.CredentialsSecret("wrong", wrong))

	rejected := s.Machine("rejected", harness.Credentials(fixture.Identity("wrong")))
	m := s.Machine("worker", harness.Bootstrap("echoed"), withSecret(s, "application", cloudsYAML)).Says(api.BootstrapDataTooLargeReason, "too long")
	rejected.Says(api.AuthenticationFailedReason)
	echo.Remove()
	m.Ready()

	// client-go logs a Secret as JSON, with each file in base64, or as a hex dump, which cuts it into short lines.
	log := s.ManagerLog()
	dumped := strings.Join(regexp.MustCompile(`  \|.{1,16}\|`).FindAllString(log, -1), "")
	dumped = strings.ReplaceAll(dumped, "|  |", "")
	for _, file := range [][]byte{s.CloudsYAML(), wrong, []byte(cloudsYAML)} {
		if strings.Contains(log, base64.RawStdEncoding.EncodeToString(file[:len(file)/3*3])) {
			s.T.Errorf("the log holds a clouds.yaml in base64")
		}
	}
	for _, secret := range []string{s.Project.Password, data} {
		if strings.Contains(dumped, secret) {
			s.T.Errorf("the log holds a secret of %d bytes in a hex dump", len(secret))
		}
	}
}
