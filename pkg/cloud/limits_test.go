package cloud_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api-provider-openstack/api/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/capo-candor/candor/api"
	"github.com/capo-candor/candor/pkg/cause"
	"github.com/capo-candor/candor/pkg/cloud"
	"github.com/capo-candor/candor/test/cloudtest"
	"github.com/capo-candor/candor/test/faults"
	"github.com/capo-candor/candor/test/memcap"
	"github.com/capo-candor/candor/test/simulator"
)

const (
	gibibyte = 1 << 30
	aFlavor  = `{"id": "1", "name": "m1.small", "ram": 2048, "vcpus": 1, "disk": 20}`
)

var aPort = `{"id": "1", "fixed_ips": [{"subnet_id": "2", "ip_address": "10.0.0.1"}], ` + strings.Repeat(`"description": "as long as usual", `, 35) + `"name": "p"}`

// inCappedCloud is inCloud under a cap on memory.
func inCappedCloud(t *testing.T, limitMiB uint64, test func(*testing.T, *cloudtest.Cloud)) {
	t.Helper()
	memcap.Run(t, limitMiB, func() { inCloud(t, simulator.Settings{}, test) })
}

func wantLimit(t *testing.T, err error, words string) {
	t.Helper()
	if why := cause.Of(err); why == nil || why.Reason != api.CloudUnavailableReason || !strings.Contains(why.Message, words) {
		t.Errorf("got %.300v, want the limit %q", err, words)
	}
}

func listPorts(ctx context.Context, c *cloud.Connection) error {
	_, err := cloud.List[cloud.Port](ctx, c, cloud.PortKind, nil)
	return err
}

func listPortsNamed(ctx context.Context, c *cloud.Connection) error {
	_, err := cloud.List[cloud.Port](ctx, c, cloud.PortKind, url.Values{"name": {"p"}})
	return err
}

func listPortsUpstream(ctx context.Context, c *cloud.Connection) error {
	neutron, err := c.Scope(ctx).NewNetworkClient()
	if err == nil {
		_, err = neutron.ListPort(ports.ListOpts{})
	}
	return err
}

func listFlavors(ctx context.Context, c *cloud.Connection) error {
	_, err := c.Flavors(ctx)
	return err
}

func listFlavorsUpstream(ctx context.Context, c *cloud.Connection) error {
	nova, err := c.Scope(ctx).NewComputeClient()
	if err == nil {
		_, err = nova.ListFlavors()
	}
	return err
}

func pageServers(ctx context.Context, c *cloud.Connection) error {
	return c.EachServerPage(ctx, cloud.ServerFilter{}, func([]cloud.Server) bool { return true })
}

func showServer(ctx context.Context, c *cloud.Connection) error {
	_, err := c.Server(ctx, "1")
	return err
}

func TestAnswersBeyondALimitAreRefused(t *testing.T) {
	const size, pages, record = "128 MiB", "500 pages", "1 MiB"
	for name, c := range map[string]struct {
		call  func(context.Context, *cloud.Connection) error
		do    faults.Action
		limit string
	}{
		"1 GiB of ports":           {listPorts, cloudtest.Large(`{"ports": [`, aPort+",", "{}]}", gibibyte), size},
		"the same for upstream":    {listPortsUpstream, cloudtest.Large(`{"ports": [`, aPort+",", "{}]}", gibibyte), size},
		"1 GiB in one name":        {listPorts, cloudtest.Large(`{"ports": [{"name": "`, "x", `"}]}`, gibibyte), size},
		"8 MiB of empty ports":     {listPorts, cloudtest.Large(`{"ports": [`, "{},", "{}]}", 8<<20), size},
		"8 MiB of zeros":           {listPortsUpstream, cloudtest.Large(`{"ports": [`, "0,", "0]}", 8<<20), size},
		"8 MiB of nested objects":  {listPortsUpstream, cloudtest.Large(`{"ports": [`, `{"a":{"a":{"a":{"a":1}}}},`, "{}]}", 8<<20), size},
		"small pages without end":  {listFlavors, cloudtest.EndlessPages("flavors", aFlavor, 1), pages},
		"small pages for upstream": {listFlavorsUpstream, cloudtest.EndlessPages("flavors", aFlavor, 1), pages},
		"full pages without end":   {listFlavors, cloudtest.EndlessPages("flavors", aFlavor, 1000), size},
		"full pages for upstream":  {listFlavorsUpstream, cloudtest.EndlessPages("flavors", aFlavor, 1000), size},
		"servers without end":      {pageServers, cloudtest.EndlessPages("servers", `{"id": "1"}`, 100), pages},
		"long names without end":   {pageServers, cloudtest.EndlessPages("servers", `{"name": "`+strings.Repeat("x", 500_000)+`"}`, 2), "64 MiB"},
		"many ports of one name":   {listPortsNamed, cloudtest.Large(`{"ports": [`, aPort+",", "{}]}", 8<<20), record},
		"a huge server":            {showServer, cloudtest.Large(`{"server": {"id": "1", "name": "`, "x", `"}}`, 2<<20), record},
		"a huge server in a list":  {pageServers, cloudtest.Large(`{"servers": [{"id": "1", "name": "`, "x", `"}]}`, 2<<20), record},
	} {
		t.Run(name, func(t *testing.T) {
			inCappedCloud(t, 256, func(t *testing.T, sim *cloudtest.Cloud) {
				ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
				defer cancel()
				sim.Add(faults.Rule{Path: "/(ports|flavors|servers)", Times: 5000, Do: c.do})
				together(5, func() { wantLimit(t, c.call(ctx, sim.Connect()), c.limit) })
			})
		})
	}
}

func TestLargeAnswersWithinTheLimitAreAllRead(t *testing.T) {
	inCappedCloud(t, 256, func(t *testing.T, c *cloudtest.Cloud) {
		c.Add(faults.Rule{Path: "/ports", Do: cloudtest.Large(`{"ports": [`, aPort+",", aPort+"]}", 10_000*len(aPort))})
		for _, list := range []func(context.Context, *cloud.Connection) error{listPorts, listPortsUpstream} {
			together(3, func() {
				if err := list(t.Context(), c.Connect()); err != nil {
					t.Error(err)
				}
			})
		}
	})
}

// stall is the end of an answer that never comes.
type stall struct{ ctx context.Context }

func (s stall) Read([]byte) (int, error) {
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func TestProjectsThatFillTheBudgetStarveNoOther(t *testing.T) {
	inCappedCloud(t, 400, func(t *testing.T, c *cloudtest.Cloud) {
		c.Add(faults.Rule{Project: c.Account.ProjectID, Path: "/ports", Do: cloudtest.Large(`{"ports": [`, aPort+",", aPort+"]}", 2000*len(aPort))})
		c.Add(faults.Rule{Path: "/ports", Do: func(ctx context.Context, _ faults.Forward) (*http.Response, error) {
			return cloudtest.Streamed(io.MultiReader(cloudtest.Repeated(`{"ports": [{"name": "`, "x", "", 20<<20), stall{ctx})), nil
		}})
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for i := range 10 {
			greedy := cloudtest.Must(c.Pool.Connect(ctx, c.Credentials(c.Simulator.NewAccount(fmt.Sprint("greedy", i)), "")))(t)
			for range 5 {
				go func() {
					for ctx.Err() == nil {
						_ = listPorts(ctx, greedy)
					}
				}()
			}
		}
		time.Sleep(10 * time.Second)

		start := time.Now()
		cloudtest.Must(c.Connect().Server(t.Context(), "id"))(t)
		if took := time.Since(start); took > time.Second {
			t.Errorf("a small answer took %s", took)
		}
		// It shares each freed room with the others, so its time varies. Theirs would hold it for 150 s.
		if err, took := listPorts(t.Context(), c.Connect()), time.Since(start); err != nil || took > 2*time.Minute {
			t.Errorf("an answer of 2,000 ports took %s: %v", took, err)
		}
	})
}

func TestPagesOfServersShrinkToFitTheLimit(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		// Nova shows an administrator each server's user data.
		server := `{"id": "1", "OS-EXT-SRV-ATTR:user_data": "` + strings.Repeat("x", 60_000) + `"}`
		c.Add(faults.Rule{Path: "/servers", Do: cloudtest.Large(`{"servers": [`, server+",", server+"]}", 99*(len(server)+1))})
		_ = pageServers(t.Context(), c.Connect()) // The second list shows any error.
		c.ResetRequests()

		err := pageServers(t.Context(), c.Connect())

		if asked := c.Requests().String(); err != nil || !regexp.MustCompile(`limit=1\d\d\b`).MatchString(asked) {
			t.Errorf("want a page of less than 200 servers: %v\n%s", err, asked)
		}
	})
}

func TestAHugeLoginIsRefused(t *testing.T) {
	inCloud(t, simulator.Settings{}, func(t *testing.T, c *cloudtest.Cloud) {
		c.Add(faults.Rule{Service: faults.Identity, Do: faults.EditBody(func(body []byte) []byte {
			return bytes.Replace(body, []byte("/v2.1"), bytes.Repeat([]byte("x"), 2<<20), 1)
		})})
		_, err := c.Pool.Connect(t.Context(), c.Credentials(c.Account, ""))
		wantLimit(t, err, "1 MiB")
	})
}

func TestOnlyTheEndOfAConsoleIsRead(t *testing.T) {
	for name, line := range map[string]string{"lines": `token \u001b[0m\\n\"abcdef\"\r\n`, "one line": `token \u001b[0m\\\"abcdef\" `} {
		t.Run(name, func(t *testing.T) {
			inCappedCloud(t, 64, func(t *testing.T, c *cloudtest.Cloud) {
				c.Add(faults.Rule{Path: "/action$", Do: cloudtest.Large(`{"output": "`, line, `the end"}`, 10<<20)})
				together(3, func() {
					log, err := c.Connect().Console(t.Context(), "id")
					if err != nil || len(log) < 100<<10 || len(log) > 256<<10 || !strings.HasSuffix(log, "the end") {
						t.Errorf("got %d bytes, %v", len(log), err)
					}
				})
			})
		})
	}
	t.Run("without end", func(t *testing.T) {
		inCappedCloud(t, 64, func(t *testing.T, c *cloudtest.Cloud) {
			c.Add(faults.Rule{Path: "/action$", Do: cloudtest.Large(`{"output": "`, "x", `"}`, gibibyte)})
			_, err := c.Connect().Console(t.Context(), "id")
			wantLimit(t, err, "64 MiB")
		})
	})
}

// oneSecret is a management cluster that holds nothing else.
type oneSecret struct {
	client.Reader
	secret *corev1.Secret
}

func (r oneSecret) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if whole, wanted := into.(*corev1.Secret); wanted {
		*whole = *r.secret
	}
	into.SetResourceVersion(r.secret.ResourceVersion)
	return nil
}

func TestASecretThatKeepsChangingTakesNoMoreMemory(t *testing.T) {
	inCappedCloud(t, 96, func(t *testing.T, c *cloudtest.Cloud) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "creds"}}
		kube := oneSecret{secret: secret}
		identities := cloud.NewIdentities(kube, kube, nil)
		for i := range 300 {
			secret.ResourceVersion = fmt.Sprint(i + 1)
			secret.Data = map[string][]byte{
				"clouds.yaml": c.Account.CloudsYAML("test", simulator.AuthURL(simulator.InProcessURL)),
				"cacert":      fmt.Append(make([]byte, 400_000), i),
			}
			creds, why := identities.Credentials(t.Context(), "default", infrav1.OpenStackIdentityReference{Name: "creds", CloudName: "test"}, nil)
			if why != nil {
				t.Fatal(why)
			}
			cloudtest.Must(c.Pool.Connect(t.Context(), creds))(t)
		}
	})
}

func TestACloudThatKeepsChangingTakesNoMoreMemory(t *testing.T) {
	inCappedCloud(t, 40, func(t *testing.T, c *cloudtest.Cloud) {
		// Each login shows a new region.
		changes := 0
		newName := func() string {
			changes++
			return fmt.Sprintf("%s%d", strings.Repeat("r", 200_000), changes)
		}
		c.Add(faults.Rule{Service: faults.Identity, Do: faults.EditBody(func([]byte) []byte {
			return fmt.Appendf(nil, `{"token": {"project": {"id": "p"}, "expires_at": "2000-01-01T00:00:00Z", "catalog": [{"type": "compute", "endpoints": [
				{"interface": "public", "region_id": %q, "url": "http://127.0.0.1/compute~RegionOne"}]}]}}`, newName())
		})})
		secret := &corev1.Secret{Data: map[string][]byte{"clouds.yaml": bytes.Replace(
			c.Account.CloudsYAML("test", simulator.AuthURL(simulator.InProcessURL)), []byte("region_name"), []byte("unread"), 1)}}
		creds, _ := cloud.ParseCredentials(secret, infrav1.OpenStackIdentityReference{CloudName: "test"}, nil)
		for range 120 {
			cloudtest.Must(c.Pool.Connect(t.Context(), creds))(t)
			time.Sleep(time.Minute)
		}
	})
}
