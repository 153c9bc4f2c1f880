package faults_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/capo-candor/candor/test/faults"
)

func TestProxyKeepsClientsOnItself(t *testing.T) {
	nova := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"next":"http://%s%s"}`, r.Host, r.RequestURI)
	}))
	defer nova.Close()
	keystone := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"token":{"catalog":[{"type":"compute","endpoints":[{"region":"A","url":"%s/nova/v2.1"}]}]}}`, nova.URL)
	}))
	defer keystone.Close()

	proxy, err := faults.NewProxy(keystone.URL+"/v3", faults.ProxyOptions{TLS: true})
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(proxy.CACert())
	client := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}

	compute := strings.TrimSuffix(proxy.AuthURL(), "/identity/v3") + "/compute~A/v2.1"
	if got := send(t, client, "POST", proxy.AuthURL()+"/auth/tokens", "{}"); !strings.Contains(got.Body, `"`+compute+`"`) {
		t.Fatalf("the catalog lacks %s: %v", compute, got)
	}
	list := compute + "/servers?limit=1"
	if got, want := send(t, client, "GET", list, ""), (outcome{200, `{"next":"` + list + `"}`}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}

	proxy.Add(faults.Rule{Region: "A", Path: "^/v2.1/servers$", Times: 1, Do: faults.Break()})
	if got := send(t, client, "GET", list, ""); got != (outcome{}) {
		t.Errorf("a broken connection gave %v", got)
	}
}
