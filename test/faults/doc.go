// Package faults records the requests that a client sends to OpenStack and
// makes chosen ones fail.
//
// An [Injector] wraps an http.RoundTripper. It needs no socket, so it also
// works inside testing/synctest. A [Proxy] puts an Injector on a loopback port
// in front of any cloud, for clients in other processes:
//
//	proxy, err := faults.NewProxy(authURL, faults.ProxyOptions{})
//	defer proxy.Close()
//	// Give proxy.AuthURL() to the client under test.
//	rule := proxy.Add(faults.Rule{
//		Service: faults.Compute, Method: "POST", Path: "/servers$", Times: 1,
//		Do: faults.LoseAnswer(faults.GatewayError(504)),
//	})
//	defer rule.Remove()
//	creates := proxy.Requests().Where(faults.Compute, "POST", "/servers$")
//
// Both read the service from URLs of the form /<service>[~<region>]/<path>,
// which the Proxy and the simulator hand out in their catalogs. Rules and
// records see only <path>, such as /v2.1/servers, whatever the cloud.
package faults
