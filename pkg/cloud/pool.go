package cloud

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/capo-candor/candor/internal/budget"
	"github.com/capo-candor/candor/pkg/cause"
)

const (
	// A host that takes longer to accept a connection is not slow but out of reach.
	dialTimeout = 15 * time.Second
	// accountsPerEntry bounds what a Secret that keeps changing leaves behind.
	accountsPerEntry = 4
)

// Pool shares tokens among all who use the same credentials, and connections and limits among those of a project.
type Pool struct {
	options Options
	memory  *budget.Budget

	mu        sync.Mutex
	accounts  map[[sha256.Size]byte]*account
	throttles map[site]*throttle
	gates     map[tenancy]*gate
	networks  map[origin]http.RoundTripper
	lastSweep time.Time
}

// site is a region of a cloud, which fails apart from the others. Keystone's has no region.
type site struct{ cloud, region string }

// tenancy is a project at a site.
type tenancy struct {
	site
	project string
}

// origin is a cloud, and the certificates that are accepted from it.
type origin struct {
	cloud string
	tls   [sha256.Size]byte
}

// NewPool returns an empty Pool.
func NewPool(options Options) *Pool {
	options.Timers = options.Resolved()
	return &Pool{
		options: options, memory: budget.New(), accounts: map[[sha256.Size]byte]*account{},
		throttles: map[site]*throttle{}, gates: map[tenancy]*gate{}, networks: map[origin]http.RoundTripper{},
	}
}

// Budget is that of all answers, which others who read a tenant's answers share.
func (p *Pool) Budget() *budget.Budget { return p.memory }

// Connect logs in if need be. Equal credentials for one region give the same Connection.
func (p *Pool) Connect(ctx context.Context, creds *Credentials) (*Connection, error) {
	return p.account(creds).connect(ctx, creds, p.gate)
}

// Tenant identifies, without a request, whose requests the credentials make: their
// project's or, until a login has shown that, their own. It is not for display.
func (p *Pool) Tenant(creds *Credentials) string {
	if project := p.account(creds).project(); project != "" {
		return project + " " + string(creds.availability)
	}
	return hex.EncodeToString(creds.fingerprint[:])
}

func (p *Pool) gate(of tenancy) *gate {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.gates[of] == nil {
		p.gates[of] = newGate(&p.options, p.throttleLocked(of.site), p.memory)
	}
	return p.gates[of]
}

func (p *Pool) throttleLocked(at site) *throttle {
	if p.throttles[at] == nil {
		p.throttles[at] = newThrottle(p.options)
	}
	return p.throttles[at]
}

func (p *Pool) account(creds *Credentials) *account {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dropIdle()
	a := p.accounts[creds.fingerprint]
	if a == nil {
		p.dropFormerVersions(creds)
		if p.networks[creds.origin()] == nil {
			p.networks[creds.origin()] = p.newNetwork(creds)
		}
		a = &account{
			creds: creds, options: &p.options, network: p.networks[creds.origin()], connections: map[place]*Connection{},
			keystone: newGate(&p.options, p.throttleLocked(site{cloud: creds.cloud()}), p.memory),
		}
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
	maps.DeleteFunc(p.accounts, func(_ [sha256.Size]byte, a *account) bool { return a.idleFor() > limit })
	p.dropUnused()
}

// dropFormerVersions makes room for another version of a Secret's entry.
func (p *Pool) dropFormerVersions(creds *Credentials) {
	var former []*account
	for _, a := range p.accounts {
		if a.creds.entry == creds.entry {
			former = append(former, a)
		}
	}
	if creds.entry != "" && len(former) >= accountsPerEntry {
		idlest := slices.MaxFunc(former, func(a, b *account) int { return cmp.Compare(a.idleFor(), b.idleFor()) })
		delete(p.accounts, idlest.creds.fingerprint)
		p.dropUnused()
	}
}

// dropUnused forgets what no account needs.
func (p *Pool) dropUnused() {
	gates, throttles, origins := map[*gate]bool{}, map[*throttle]bool{}, map[origin]bool{}
	for _, a := range p.accounts {
		origins[a.creds.origin()] = true
		for _, g := range a.gates() {
			gates[g], throttles[g.shared] = true, true
		}
	}
	maps.DeleteFunc(p.throttles, func(_ site, t *throttle) bool { return !throttles[t] })
	maps.DeleteFunc(p.gates, func(_ tenancy, g *gate) bool { return !gates[g] })
	maps.DeleteFunc(p.networks, func(from origin, _ http.RoundTripper) bool { return !origins[from] })
}

func (p *Pool) newNetwork(creds *Credentials) http.RoundTripper {
	if p.options.Transport != nil {
		return p.options.Transport
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, InsecureSkipVerify: creds.insecure}
	// Templates put a placeholder in cacert when there is no CA; the system's roots then apply.
	if roots := x509.NewCertPool(); roots.AppendCertsFromPEM(creds.caCert) {
		config.RootCAs = roots
	}
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		DialContext:            (&net.Dialer{Timeout: min(dialTimeout, p.options.RequestTimeout/2)}).DialContext,
		TLSClientConfig:        config,
		MaxIdleConnsPerHost:    p.options.Concurrency,
		IdleConnTimeout:        45 * time.Second,
		MaxResponseHeaderBytes: maxHeaderBytes,
		OnProxyConnectResponse: nameProxyRefusal,
	}
}

// nameProxyRefusal replaces Go's error, which is only the text of the status and passes for the cloud's.
func nameProxyRefusal(_ context.Context, _ *url.URL, _ *http.Request, resp *http.Response) error {
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	return &cause.Failure{Unsent: true, Words: fmt.Sprintf("the manager's proxy refuses the connection with HTTP %d (%s); check HTTPS_PROXY and NO_PROXY",
		resp.StatusCode, cmp.Or(http.StatusText(resp.StatusCode), "unknown"))}
}
