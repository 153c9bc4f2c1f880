// Package workload reads a workload cluster's Nodes, with the kubeconfig that a tenant controls.
package workload

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

// Refusal is a fault that lasts until the tenant mends it. It quotes nothing of theirs, so a condition may show it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Client asks the API server of a workload cluster. client-go would read its answers without a limit.
type Client struct {
	client *http.Client
	token  string
	nodes  *url.URL
	memory *budget.Tenant
}

// IsReached reports whether Cluster API itself reaches the cluster. No other is worth a request.
func IsReached(cluster *clusterv1.Cluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, clusterv1.ClusterRemoteConnectionProbeCondition)
}

// Open reads the cluster's kubeconfig Secret. It makes no request to the cluster.
func Open(ctx context.Context, management client.Reader, cluster *clusterv1.Cluster, memory *budget.Tenant) (*Client, error) {
	kubeconfig := &corev1.Secret{}
	if err := management.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: secret.Name(cluster.Name, secret.Kubeconfig)}, kubeconfig); err != nil {
		return nil, err
	}
	const unusable = "the cluster's kubeconfig cannot be used: "
	config, err := inlineConfig(kubeconfig.Data[secret.KubeconfigDataName])
	if err != nil {
		return nil, Refusal(unusable + err.Error())
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, Refusal(unusable + "its server is no URL")
	}
	security, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, Refusal(unusable + "a certificate or its key is not valid")
	}
	httpClient := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: security, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       requestTimeout,
	}
	return &Client{httpClient, config.BearerToken, server.JoinPath("api/v1/nodes"), memory}, nil
}

// Close ends its connections.
func (c *Client) Close() { c.client.CloseIdleConnections() }

// NodeNames lists all Nodes.
func (c *Client) NodeNames(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	var names []string
	address, query := *c.nodes, url.Values{"limit": {strconv.Itoa(nodesPerPage)}, "includeObject": {"None"}}
	for range maxNodePages {
		var table struct {
			Metadata struct{ Continue string }
			Rows     []struct{ Cells [1]string }
		}
		address.RawQuery = query.Encode()
		if err := c.get(ctx, &address, asTable, &table); err != nil {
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
	return nil, Refusal(fmt.Sprintf("the cluster lists more than %d Nodes or %d pages, which is the limit", maxNodePages*nodesPerPage, maxNodePages))
}

// ErrNotFound is for a Node that has gone since it was listed.
var ErrNotFound = errors.New("the cluster answered with HTTP 404")

// ProviderID returns a Node's, or "".
func (c *Client) ProviderID(ctx context.Context, name string) (string, error) {
	var node struct{ Spec struct{ ProviderID string } }
	err := c.get(ctx, c.nodes.JoinPath(url.PathEscape(name)), "application/json", &node)
	return node.Spec.ProviderID, err
}

func (c *Client) get(ctx context.Context, address *url.URL, accept string, target any) error {
	ctx, claim := c.memory.Begin(ctx)
	defer claim.End()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	req.Header.Set("Accept", accept)
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode == http.StatusNotFound {
		return ErrNotFound
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the cluster answered with HTTP %d", resp.StatusCode)
	}
	body, err := claim.Read(ctx, resp.Body)
	var limit budget.Limit
	if errors.As(err, &limit) {
		return Refusal(limit)
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(body, target)
}
