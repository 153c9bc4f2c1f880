package simulator_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/capo-candor/candor/test/simulator"
	"github.com/capo-candor/candor/test/tenant"
)

// script sends raw requests as the user of a throwaway project.
//
// A request is "[admin] METHOD service[@microversion] path [body]". An expected
// body is JSON that the answer must contain. In its strings, * matches anything,
// "=x" saves the value as $x, and "-" says that the member is absent.
type script struct {
	t       *testing.T
	project *tenant.Project
	vars    map[string]string
	header  http.Header
}

func simulated(cloud *simulator.Cloud) tenant.Access {
	return tenant.Access{
		Admin: gophercloud.AuthOptions{
			IdentityEndpoint: simulator.AuthURL(simulator.InProcessURL), Username: simulator.AdminUser, Password: simulator.AdminPassword,
			DomainName: simulator.Domain, TenantName: simulator.AdminProject,
		},
		Endpoint: gophercloud.EndpointOpts{Region: simulator.RegionOne}, Transport: cloud,
		DomainID: "default", Roles: []string{"member", "load-balancer_member"},
	}
}

func newScript(t *testing.T, access tenant.Access) *script {
	t.Helper()
	cloud, err := tenant.Connect(t.Context(), access)
	if err != nil {
		t.Fatal(err)
	}
	p, err := cloud.NewProject(t.Context(), "conformance")
	if err != nil {
		t.Fatal(err)
	}
	s := &script{t: t, project: p, vars: map[string]string{"project": p.ID, "user": p.UserID, "password": p.Password, "nope": "0b5e55ed-0000-4000-8000-000000000000"}}
	s.want("GET network networks?name=nodes", 200, `{"networks": [{"id": "=net", "subnets": ["=subnet"]}]}`)
	s.want("GET network networks?name=public&router:external=true", 200, `{"networks": [{"id": "=public"}]}`)
	s.want("GET image images?name=node-image", 200, `{"images": [{"id": "=image", "status": "active"}]}`)
	var listed struct{ Flavors []struct{ ID, Name string } }
	if _, body := s.send("GET compute flavors/detail"); json.Unmarshal(body, &listed) != nil {
		t.Fatalf("the list of flavors is %s", body)
	}
	for _, flavor := range listed.Flavors {
		s.vars[strings.TrimPrefix(flavor.Name, "m1.")] = flavor.ID
	}
	return s
}

// onBothClouds runs steps on the simulator and, if one is named, on a real cloud.
func onBothClouds(t *testing.T, steps func(*script)) {
	onBothCloudsWith(t, simulator.Settings{}, steps)
}

func onBothCloudsWith(t *testing.T, settings simulator.Settings, steps func(*script)) {
	run := func(t *testing.T, access tenant.Access) {
		s := newScript(t, access)
		t.Cleanup(func() {
			if err := s.project.Remove(context.Background()); err != nil {
				t.Error(err)
			}
		})
		steps(s)
	}
	t.Run("simulator", func(t *testing.T) { run(t, simulated(simulator.New(settings))) })
	t.Run("real", func(t *testing.T) {
		member, admin := os.Getenv("CANDOR_TEST_CLOUD"), os.Getenv("CANDOR_TEST_ADMIN_CLOUD")
		if member == "" || admin == "" {
			t.Skip("CANDOR_TEST_CLOUD and CANDOR_TEST_ADMIN_CLOUD name no cloud")
		}
		access, err := tenant.FromCloudsYAML(t.Context(), member, admin)
		if err != nil {
			t.Fatal(err)
		}
		run(t, access)
	})
}

var variable = regexp.MustCompile(`\$[a-zA-Z]+`)

func (s *script) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(name string) string {
		value, ok := s.vars[name[1:]]
		if !ok {
			s.t.Fatalf("%s is not set", name)
		}
		return value
	})
}

func (s *script) send(request string) (int, []byte) {
	s.t.Helper()
	clients := s.project.Clients
	request, asAdmin := strings.CutPrefix(s.expand(request), "admin ")
	if asAdmin {
		clients = s.project.Admin
	}
	words := append(strings.SplitN(request, " ", 4), "")
	service, microversion, _ := strings.Cut(words[1], "@")
	client := map[string]*gophercloud.ServiceClient{
		"identity": clients.Identity, "compute": clients.Compute, "image": clients.Image,
		"network": clients.Network, "volume": clients.Volume, "load-balancer": clients.LoadBalancer,
	}[service]
	req, err := http.NewRequestWithContext(s.t.Context(), words[0], client.ServiceURL(words[2]), strings.NewReader(words[3]))
	if err != nil {
		s.t.Fatal(err)
	}
	req.Header = http.Header{"X-Auth-Token": {client.Token()}, "Content-Type": {"application/json"}, "Accept": {"application/json"}}
	if strings.HasSuffix(words[2], "/file") {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	if service == "compute" && microversion == "" {
		microversion = "2.60"
	}
	if microversion != "" {
		req.Header.Set("OpenStack-API-Version", service+" "+microversion)
	}
	resp, err := client.HTTPClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	s.header = resp.Header
	return resp.StatusCode, body
}

func (s *script) try(request string, status int, expected string) error {
	s.t.Helper()
	gotStatus, body := s.send(request)
	var got, want any
	if expected != "" {
		if err := json.Unmarshal([]byte(s.expand(expected)), &want); err != nil {
			s.t.Fatalf("%s: %v", expected, err)
		}
		_ = json.Unmarshal(body, &got) // What is not JSON does not match.
	}
	if gotStatus != status || !s.contains(got, want) {
		return fmt.Errorf("%.300s\n got %d %.1800s\nwant %d %.600s", request, gotStatus, body, status, expected)
	}
	return nil
}

func (s *script) want(request string, status int, expected string) {
	s.t.Helper()
	if err := s.try(request, status, expected); err != nil {
		s.t.Error(err)
	}
}

// await repeats a request until it gets the answer.
func (s *script) await(request string, status int, expected string) {
	s.t.Helper()
	deadline := time.Now().Add(90 * time.Second)
	for err := s.try(request, status, expected); err != nil; err = s.try(request, status, expected) {
		if time.Now().After(deadline) {
			s.t.Fatal(err)
		}
		time.Sleep(time.Second)
	}
}

func (s *script) contains(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		members, ok := got.(map[string]any)
		for key, value := range want {
			member, present := members[key]
			if present == (value == "-") || (present && !s.contains(member, value)) {
				return false
			}
		}
		return ok && (len(want) > 0 || len(members) == 0)
	case []any:
		items, ok := got.([]any)
		for i := 0; ok && i < len(items) && i < len(want); i++ {
			ok = s.contains(items[i], want[i])
		}
		return ok && len(items) == len(want)
	case string:
		text, ok := got.(string)
		if name, save := strings.CutPrefix(want, "="); save {
			s.vars[name] = text
			return ok
		}
		return ok && regexp.MustCompile(`(?s)^`+strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".*")+`$`).MatchString(text)
	}
	return got == want
}

func fault(key, message string) string {
	return fmt.Sprintf(`{%q: {"message": %s}}`, key, strconv.Quote(message))
}

func badRequest(message string) string { return fault("badRequest", message) }

func neutronError(kind, message string) string {
	return fmt.Sprintf(`{"NeutronError": {"type": %q, "message": %q, "detail": ""}}`, kind, message)
}

func octaviaError(message string) string {
	return fmt.Sprintf(`{"faultcode": "Client", "faultstring": %q, "debuginfo": null}`, message)
}

// boot is the request for a server. Later members replace earlier ones.
func boot(name, members string) string {
	if members != "" {
		members = ", " + members
	}
	return fmt.Sprintf(`POST compute servers {"server": {"name": %q, "imageRef": "$image", "flavorRef": "$small", "networks": [{"uuid": "$net"}]%s}}`, name, members)
}

// newPort saves the port's ID under its name.
func (s *script) newPort(name, members string) {
	s.t.Helper()
	s.want(fmt.Sprintf(`POST network ports {"port": {"name": %q, "network_id": "$net"%s}}`, name, members), 201, `{"port": {"id": "=`+name+`", "status": "DOWN"}}`)
}

// newServer saves the server's ID under its name, and waits for a status.
func (s *script) newServer(name, members, status string) {
	s.t.Helper()
	s.want(boot(name, members), 202, `{"server": {"id": "=`+name+`"}}`)
	s.awaitServer(name, status)
}

func (s *script) awaitServer(name, status string) {
	s.t.Helper()
	s.await("GET compute servers/$"+name, 200, `{"server": {"status": "`+status+`", "OS-EXT-STS:task_state": null}}`)
}
