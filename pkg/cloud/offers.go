package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/capo-candor/candor/pkg/cause"
)

// At every reconcile of every cluster, upstream asks what the cloud offers: its versions, zones, providers and external networks.
// This file has a project's clusters share those answers.

// versionsTTL is long, because upstream asks for Nova's versions before every call to it.
const versionsTTL = time.Hour

// offer is an answer, kept to be given again.
type offer struct {
	Status int
	Header http.Header
	Body   []byte
}

// errUnfit keeps an answer from being shared.
var errUnfit = errors.New("the answer is no offer")

func asksForOffer(service cause.Service, req *http.Request) bool {
	switch path := req.URL.Path; service {
	case cause.Nova:
		return strings.HasSuffix(path, "/os-availability-zone")
	case cause.Octavia:
		asksForVersions := !strings.Contains(path, "/lbaas/")
		return asksForVersions || strings.HasSuffix(path, "/lbaas/providers") || strings.HasSuffix(path, "/lbaas/flavors")
	default:
		return service == cause.Neutron && req.URL.Query().Has("router:external")
	}
}

func (c *Connection) readOffer(service cause.Service, req *http.Request) (*http.Response, error) {
	found, err := c.sharedOffer(service, req, c.account.options.LookupTTL, func(o offer) bool {
		return o.Status == http.StatusOK && bytes.HasPrefix(o.Body, []byte("{"))
	})
	if err != nil && !errors.Is(err, errUnfit) {
		return nil, err
	}
	return found.answerTo(req), nil
}

func (c *Connection) readNovaVersions(req *http.Request) (*http.Response, error) {
	found, err := c.sharedOffer(cause.Nova, req, versionsTTL, func(o offer) bool {
		return o.Status <= http.StatusMultipleChoices && bytes.Contains(o.Body, []byte(`"version`))
	})
	if errors.Is(err, errUnfit) {
		// Not gophercloud's error, whose 404 upstream would take for a deleted server.
		err = cause.Answered(cause.Call{Service: cause.Nova, What: "to tell its versions"}, found.Status, found.Header, found.Body)
	}
	if err != nil {
		return nil, err
	}
	found.Status = http.StatusOK
	return found.answerTo(req), nil
}

// sharedOffer never passes on another's failure, which may come from its credentials.
func (c *Connection) sharedOffer(service cause.Service, req *http.Request, ttl time.Duration, isFit func(offer) bool) (offer, error) {
	audience, err := c.audience(req.Context(), service)
	if err != nil {
		return offer{}, err
	}
	var askedItself atomic.Bool
	ask := func(ctx context.Context) (offer, error) {
		askedItself.Store(true)
		resp, err := c.readWhole(service, req.WithContext(ctx))
		if err != nil {
			return offer{}, err
		}
		defer func() { _ = resp.Body.Close() }()
		found := offer{Status: resp.StatusCode, Header: resp.Header}
		if found.Body, err = io.ReadAll(resp.Body); err == nil && !isFit(found) {
			err = errUnfit
		}
		return found, err
	}
	endWait := awaiting(req.Context(), service, c.account.options.SlowAfter)
	found, err := c.gate.offers.getFor(req.Context(), ttl, audience+" "+req.URL.String(), ask)
	endWait()
	if err != nil && !askedItself.Load() {
		return ask(req.Context())
	}
	return found, err
}

// audience is equal for the credentials of a project that get the same answer. Roles decide which networks one sees.
func (c *Connection) audience(ctx context.Context, service cause.Service) (string, error) {
	current, err := c.account.session(ctx)
	switch {
	case err != nil:
		return "", err
	case service == cause.Neutron, current.hasAccessRules:
		return fmt.Sprintf("%x", c.account.creds.fingerprint), nil
	default:
		return fmt.Sprintf("%x", c.account.creds.origin().tls), nil
	}
}

func (o offer) answerTo(req *http.Request) *http.Response {
	return &http.Response{StatusCode: o.Status, Request: req, Header: o.Header.Clone(), Body: io.NopCloser(bytes.NewReader(o.Body))}
}
