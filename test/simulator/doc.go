// Package simulator is a stateful OpenStack (Keystone, Nova, Glance, Neutron,
// Cinder and Octavia) that real clients talk to over HTTP. Its statuses and
// messages are those of the Zed release, and a conformance test compares them
// with a real cloud's.
//
// A [Cloud] is an http.Handler and an http.RoundTripper. It starts no
// goroutine: work that is due is done when the next request arrives, so it
// also runs inside testing/synctest.
//
//	cloud := simulator.New(simulator.Settings{BuildTime: time.Second})
//	server := httptest.NewServer(cloud)
//	account := cloud.NewAccount("demo")
//	cloudsYAML := account.CloudsYAML("openstack", simulator.AuthURL(server.URL))
//	project := cloud.Project(account.ProjectID)
//	project.Configure(func(s *simulator.Settings) { s.StuckBuilds = true })
//	servers := project.Snapshot().Servers
//
// Package faults adds latency, failures and a count of requests.
package simulator
