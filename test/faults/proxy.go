package faults

import (
	"context"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
)

// ProxyOptions configures a Proxy.
type ProxyOptions struct {
	// TLS serves HTTPS with a certificate that only Proxy.CACert vouches for.
	TLS bool
	// Transport reaches the cloud. The default is a copy of Go's.
	Transport http.RoundTripper
}

// Proxy is a reverse proxy on a loopback port that passes all of a cloud's APIs
// through an Injector. It rewrites the cloud's URLs in answers to its own, so a
// client that starts at AuthURL stays on it, and the cloud needs no change.
type Proxy struct {
	*Injector

	server  *httptest.Server
	authURL string
	release func()
}

// NewProxy starts a Proxy for the cloud whose Keystone is at authURL.
func NewProxy(authURL string, options ProxyOptions) (*Proxy, error) {
	if parsed, err := url.Parse(authURL); err != nil || parsed.Host == "" {
		return nil, fmt.Errorf("the auth URL %q is not an absolute URL", authURL)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("opening the proxy's port: %w", err)
	}

	ctx, cancel := context.WithCancel(context.Background())
	p := &Proxy{release: cancel}
	cloud := &upstream{transport: options.Transport, proxyURL: "http://" + listener.Addr().String()}
	if options.TLS {
		cloud.proxyURL = "https://" + listener.Addr().String()
	}
	if cloud.transport == nil {
		transport := http.DefaultTransport.(*http.Transport).Clone()
		transport.MaxIdleConnsPerHost = 64
		cloud.transport = transport
		p.release = func() { cancel(); transport.CloseIdleConnections() }
	}
	cloud.learn(string(Identity), authURL)
	p.Injector = NewInjector(cloud)
	p.authURL = string(cloud.rewrite([]byte(strings.TrimSuffix(authURL, "/"))))

	p.server = &httptest.Server{Listener: listener, Config: &http.Server{
		Handler:     http.HandlerFunc(p.serve),
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Tests make handshakes fail on purpose.
		ErrorLog: log.New(io.Discard, "", 0),
	}}
	if options.TLS {
		p.server.StartTLS()
	} else {
		p.server.Start()
	}
	return p, nil
}

// AuthURL returns the auth URL that leads through the proxy.
func (p *Proxy) AuthURL() string { return p.authURL }

// CACert returns the PEM certificate that a client must trust, or nil without TLS.
func (p *Proxy) CACert() []byte {
	certificate := p.server.Certificate()
	if certificate == nil {
		return nil
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw})
}

// Close ends the requests in flight and closes the port.
func (p *Proxy) Close() {
	p.release()
	p.server.Close()
}

func (p *Proxy) serve(w http.ResponseWriter, req *http.Request) {
	resp, err := p.RoundTrip(req)
	if err != nil {
		breakConnection(w)
		return
	}
	defer func() { _ = resp.Body.Close() }()
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // The client may be gone.
}

// breakConnection hangs up in the middle of the headers. Go's client silently
// repeats a GET that got no byte at all, which would hide the fault.
func breakConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n")
	_ = conn.Close()
}
