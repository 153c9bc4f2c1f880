package faults

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// versionAndRest matches what follows a service's root in a catalog URL.
var versionAndRest = regexp.MustCompile(`(/v\d+(\.\d+)?(/.*)?|/)$`)

// mount pairs a first path segment on the proxy with a service's real root.
type mount struct{ name, root string }

// upstream is the transport from proxy URLs to the real cloud. It sends only to
// the auth URL and to endpoints that the cloud's own catalog lists.
type upstream struct {
	transport http.RoundTripper
	proxyURL  string

	mu sync.Mutex
	// mounts has the longest root first, since one root can start with another.
	mounts []mount
}

func (u *upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	name, rest := splitMount(req.URL.EscapedPath())
	mounts := u.known()
	i := slices.IndexFunc(mounts, func(m mount) bool { return m.name == name })
	if i < 0 {
		return GatewayError(http.StatusNotFound)(req.Context(), nil)
	}
	target, err := url.Parse(mounts[i].root + rest)
	if err != nil {
		return nil, err
	}
	target.RawQuery = req.URL.RawQuery

	out := req.Clone(req.Context())
	out.URL, out.Host, out.RequestURI = target, "", ""
	// Left to itself the transport decompresses, which rewriting needs.
	out.Header.Del("Accept-Encoding")
	resp, err := u.transport.RoundTrip(out)
	if err != nil {
		return nil, err
	}
	body, err := readAndClose(resp.Body)
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(rest, "/auth/tokens") {
		u.learnCatalog(body)
	}
	if location := resp.Header.Get("Location"); location != "" {
		resp.Header.Set("Location", string(u.rewrite([]byte(location))))
	}
	setBody(resp, u.rewrite(body))
	return resp, nil
}

func (u *upstream) known() []mount {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.mounts
}

func (u *upstream) learnCatalog(body []byte) {
	var answer struct {
		Token struct {
			Catalog []struct {
				Type      string
				Endpoints []struct{ URL, Region string }
			}
		}
	}
	if json.Unmarshal(body, &answer) != nil {
		return // An error page has no catalog.
	}
	for _, entry := range answer.Token.Catalog {
		service := entry.Type
		if strings.HasPrefix(service, "volume") || service == "block-storage" {
			service = string(Volume)
		}
		for _, endpoint := range entry.Endpoints {
			u.learn(service+"~"+url.PathEscape(endpoint.Region), endpoint.URL)
		}
	}
}

// learn mounts the root of an endpoint, unless it is mounted already.
func (u *upstream) learn(name, endpoint string) {
	root := versionAndRest.ReplaceAllString(endpoint, "")
	u.mu.Lock()
	defer u.mu.Unlock()
	if root == "" || slices.ContainsFunc(u.mounts, func(m mount) bool { return m.root == root }) {
		return
	}
	if slices.ContainsFunc(u.mounts, func(m mount) bool { return m.name == name }) {
		name = fmt.Sprintf("%s~%d", name, len(u.mounts))
	}
	mounts := append(slices.Clone(u.mounts), mount{name, root})
	slices.SortFunc(mounts, func(a, b mount) int { return cmp.Compare(len(b.root), len(a.root)) })
	u.mounts = mounts
}

// rewrite points every URL of the cloud in text at the proxy.
func (u *upstream) rewrite(text []byte) []byte {
	mounts := u.known()
	out := make([]byte, 0, len(text))
	for {
		start := bytes.Index(text, []byte("http"))
		if start < 0 {
			return append(out, text...)
		}
		out, text = append(out, text[:start]...), text[start:]
		old, replacement := "http", "http"
		if i := slices.IndexFunc(mounts, func(m mount) bool { return startsWithRoot(text, m.root) }); i >= 0 {
			old, replacement = mounts[i].root, u.proxyURL+"/"+mounts[i].name
		}
		out, text = append(out, replacement...), text[len(old):]
	}
}

func startsWithRoot(text []byte, root string) bool {
	rest, found := bytes.CutPrefix(text, []byte(root))
	return found && (len(rest) == 0 || strings.IndexByte(`/"?`, rest[0]) >= 0)
}
