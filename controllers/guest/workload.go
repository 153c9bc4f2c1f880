package guest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/capo-candor/candor/internal/budget"
)

const (
	requestTimeout, listTimeout = 10 * time.Second, 30 * time.Second
	// Together these are three times the Nodes that Kubernetes supports.
	nodesPerPage, maxNodePages = 500, 30
	maxHeaderBytes             = 128 << 10
	// asTable asks for what kubectl prints, which is a small part of a Node.
	asTable = "application/json;as=Table;v=v1;g=meta.k8s.io"
)

// refusal is a fault that lasts until the tenant mends it. It quotes nothing of theirs, so a condition may show it.
type refusal string

func (r refusal) Error() string { return string(r) }

// workload is the API server of a workload cluster. client-go would read its answers without a limit.
type workload struct {
	client *http.Client
	token  string
	nodes  *url.URL
	memory *budget.Tenant
}

func newWorkload(kubeconfig []byte, memory *budget.Tenant) (*workload, error) {
	const unusable = "the cluster's kubeconfig cannot be used: "
	config, err := inlineConfig(kubeconfig)
	if err != nil {
		return nil, refusal(unusable + err.Error())
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, refusal(unusable + "its server is no URL")
	}
	security, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, refusal(unusable + "a certificate or its key is not valid")
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}
	return &workload{client, config.BearerToken, server.JoinPath("api/v1/nodes"), memory}, nil
}

func (w *workload) close() { w.client.CloseIdleConnections() }

func (w *workload) nodeNames(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var names []string
	address, query := *w.nodes, url.Values{"limit": {strconv.Itoa(nodesPerPage)}, "includeObject": {"None"}}
	for range maxNodePages {
		var table struct {
			Metadata struct{ Continue string }
			Rows     []struct{ Cells [1]string }
		}
		address.RawQuery = query.Encode()
		if err := w.get(ctx, &address, asTable, &table); err != nil {
			return nil, err
		}
		if len(names)+len(table.Rows) > maxNodePages*nodesPerPage || len(table.Metadata.Continue) > maxHeaderBytes {
			break
		}
		for _, row := range table.Rows {
			if name := row.Cells[0]; len(name) <= validation.DNS1123SubdomainMaxLength {
				names = append(names, name)
			}
		}
		if table.Metadata.Continue == "" {
			return names, nil
		}
		query.Set("continue", table.Metadata.Continue)
	}
	return nil, refusal(fmt.Sprintf("the cluster lists more than %d Nodes or %d pages, which is the limit", maxNodePages*nodesPerPage, maxNodePages))
}

var errNotFound = errors.New("the cluster answered with HTTP 404")

func (w *workload) providerID(ctx context.Context, name string) (string, error) {
	var node struct{ Spec struct{ ProviderID string } }
	err := w.get(ctx, w.nodes.JoinPath(url.PathEscape(name)), "application/json", &node)
	return node.Spec.ProviderID, err
}

func (w *workload) get(ctx context.Context, address *url.URL, accept string, target any) error {
	ctx, claim := w.memory.Begin(ctx)
	defer claim.End()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", accept)
	if w.token != "" {
		req.Header.Set("Authorization", "Bearer "+w.token)
	}
	resp, err := w.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusNotFound {
		return errNotFound
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the cluster answered with HTTP %d", resp.StatusCode)
	}
	body, err := claim.Read(ctx, resp.Body)
	var limit budget.Limit
	if errors.As(err, &limit) {
		return refusal(limit)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, target)
}
