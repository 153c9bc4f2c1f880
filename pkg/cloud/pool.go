package cloud

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"maps"
	"net"
	"net/http"
	"sync"
	"time"
)

// Options tunes a Pool.
type Options struct {
	// RequestTimeout bounds each request, from sending it to the end of its answer.
	RequestTimeout time.Duration
	// QPS and Concurrency bound the requests to one region of a cloud.
	QPS         float64
	Concurrency int
	// LookupTTL is how long machines share the answer to a look-up.
	LookupTTL time.Duration
	// RejectionMaxDelay is the longest pause between logins with rejected credentials.
	RejectionMaxDelay time.Duration
	// Transport, if set, replaces the network.
	Transport http.RoundTripper
	// Fence, if set, is asked just before each write is sent.
	Fence Fence
}

// Fence keeps a manager that has lost its lease from changing anything.
type Fence interface {
	// Check returns an error unless the process may write.
	Check() error
}

// DefaultOptions are the manager's defaults.
func DefaultOptions() Options {
	return Options{RequestTimeout: 30 * time.Second, QPS: 50, Concurrency: 20, LookupTTL: 10 * time.Second, RejectionMaxDelay: 5 * time.Minute}
}

// Pool shares tokens, connections and limits among all who use the same credentials or cloud.
type Pool struct {
	options Options

	mu        sync.Mutex
	accounts  map[[sha256.Size]byte]*account
	gates     map[site]*gate
	lastSweep time.Time
}

// site is a region of a cloud, which fails apart from the others. Keystone's has no region.
type site struct{ cloud, region string }

// NewPool returns an empty Pool.
func NewPool(options Options) *Pool {
	return &Pool{options: options, accounts: map[[sha256.Size]byte]*account{}, gates: map[site]*gate{}}
}

// Connect logs in if need be. Equal credentials for one region give the same Connection.
func (p *Pool) Connect(ctx context.Context, creds *Credentials) (*Connection, error) {
	return p.account(creds).connect(ctx, creds, func(region string) *gate {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.gateLocked(site{creds.cloud(), region})
	})
}

func (p *Pool) gateLocked(at site) *gate {
	if p.gates[at] == nil {
		p.gates[at] = newGate(p.options)
	}
	return p.gates[at]
}

func (p *Pool) account(creds *Credentials) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle()
	a := p.accounts[creds.fingerprint]
	if a == nil {
		a = &account{creds: creds, options: p.options, keystone: p.gateLocked(site{cloud: creds.cloud()}), network: p.network(creds), connections: map[place]*Connection{}}
		p.accounts[creds.fingerprint] = a
	}
	a.touch()
	return a
}

func (p *Pool) dropIdle() {
	if time.Since(p.lastSweep) < time.Minute {
		return
	}
	p.lastSweep = time.Now()
	// An account must outlive its back-off, or a wrong password would be tried afresh.
	limit := max(15*time.Minute, 2*p.options.RejectionMaxDelay)
	used := map[string]bool{}
	for key, a := range p.accounts {
		if a.idleFor() > limit {
			delete(p.accounts, key)
		} else {
			used[a.creds.cloud()] = true
		}
	}
	maps.DeleteFunc(p.gates, func(at site, _ *gate) bool { return !used[at.cloud] })
}

func (p *Pool) network(creds *Credentials) http.RoundTripper {
	if p.options.Transport != nil {
		return p.options.Transport
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: creds.insecure}
	// Templates put a placeholder in cacert when there is no CA; the system's roots then apply.
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(creds.caCert) {
		config.RootCAs = roots
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: p.options.RequestTimeout / 2}).DialContext,
		TLSClientConfig:     config,
		MaxIdleConnsPerHost: p.options.Concurrency,
		IdleConnTimeout:     45 * time.Second,
	}
}
