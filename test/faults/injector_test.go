package faults_test

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/capo-candor/candor/test/faults"
)

// echoCloud answers with the request's body and remembers it.
type echoCloud struct{ landed []string }

func (c *echoCloud) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	c.landed = append(c.landed, string(body))
	return faults.Answer(http.StatusAccepted, string(body))(req.Context(), nil)
}

type outcome struct {
	Status int
	Body   string
}

// send returns the zero outcome if no answer came within a minute.
func send(t *testing.T, transport http.RoundTripper, method, url, body string) outcome {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return outcome{}
	}
	defer func() { _ = resp.Body.Close() }()
	answer, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return outcome{resp.StatusCode, string(answer)}
}

const serversURL = "http://127.0.0.1/compute~RegionOne/v2.1/servers"

func TestActions(t *testing.T) {
	for name, tc := range map[string]struct {
		do     faults.Action
		want   outcome
		landed int
	}{
		"pass":        {faults.Pass(), outcome{202, "a"}, 1},
		"answer":      {faults.Answer(403, "no"), outcome{403, "no"}, 0},
		"break":       {faults.Break(), outcome{}, 0},
		"hang":        {faults.Hang(), outcome{}, 0},
		"short delay": {faults.Delay(time.Second), outcome{202, "a"}, 1},
		"long delay":  {faults.Delay(time.Hour), outcome{}, 0},
		"lose answer": {faults.LoseAnswer(faults.Answer(504, "late")), outcome{504, "late"}, 1},
		"edit":        {faults.EditBody(bytes.ToUpper), outcome{202, "A"}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := &echoCloud{}
				in := faults.NewInjector(cloud)
				in.Add(faults.Rule{Do: tc.do})
				if got := send(t, in, "POST", serversURL, "a"); got != tc.want || len(cloud.landed) != tc.landed {
					t.Errorf("got %v with %d landed, want %v with %d", got, len(cloud.landed), tc.want, tc.landed)
				}
			})
		})
	}
}

func TestRuleSelectsRequestsAndAllAreRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := faults.NewInjector(&echoCloud{})
		in.SetLatency(time.Second)
		rule := in.Add(faults.Rule{Service: faults.Compute, Method: "POST", Path: "/servers$", Skip: 1, Times: 1, Do: faults.GatewayError(503)})
		start := time.Now()
		send(t, in, "GET", serversURL+"?name=a", "")
		for range 3 {
			send(t, in, "POST", serversURL, "secret")
		}
		want := "compute GET /v2.1/servers?name=a -> 202\ncompute POST /v2.1/servers -> 202\n" +
			"compute POST /v2.1/servers -> 503\ncompute POST /v2.1/servers -> 202"
		if diff := cmp.Diff(want, in.Requests().String()); diff != "" {
			t.Error(diff)
		}
		if rule.Hits() != 1 || time.Since(start) != 4*time.Second {
			t.Errorf("%d hits in %s, want 1 in 4s", rule.Hits(), time.Since(start))
		}
	})
}

func TestHeldRequestLandsOnRelease(t *testing.T) {
	cloud := &echoCloud{}
	in := faults.NewInjector(cloud)
	var held faults.Held
	rule := in.Add(faults.Rule{Do: held.Hold(faults.Break())})
	send(t, in, "POST", serversURL, "first")
	rule.Remove()
	send(t, in, "POST", serversURL, "second")
	if _, err := held.Release(t.Context()); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"second", "first"}, cloud.landed); diff != "" {
		t.Error(diff)
	}
}
