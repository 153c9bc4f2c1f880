package bed

import (
	"context"
	"net"
	"net/url"
	"strconv"
)

// prepareManagers gives each manager its ports and flags, without starting it.
func (b *Bed) prepareManagers() (err error) {
	if b.Provider, err = b.newManager("provider", b.Builder.Candor); err != nil {
		return err
	}
	if b.CAPI, err = b.newManager("capi", b.Builder.CAPI); err != nil {
		return err
	}
	if b.ORC, err = b.newManager("orc", b.Builder.ORC); err != nil {
		return err
	}
	b.Provider.flags = b.servingFlags(b.Provider)
	b.CAPI.flags = append(b.servingFlags(b.CAPI), "--kube-api-qps=500", "--kube-api-burst=1000",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields")
	b.ORC.flags = []string{
		"--health-probe-bind-address=" + b.ORC.health.String(),
		"--metrics-bind-address=" + b.ORC.metrics.String(),
		"--metrics-secure=false",
		"--zap-log-level=info",
	}
	return nil
}

// Replica returns a second provider manager, which is not started and gets no webhook's calls.
func (b *Bed) Replica() (*Manager, error) {
	m, err := b.newManager("replica", b.Builder.Candor)
	if err == nil {
		m.flags, m.defaultToken = b.servingFlags(m), b.Provider.defaultToken
	}
	return m, err
}

func (b *Bed) newManager(name string, binary func(context.Context) (string, error)) (*Manager, error) {
	server, err := url.Parse(b.Config.Host)
	if err != nil {
		return nil, err
	}
	m := &Manager{name: name, bed: b, defaultBinary: binary}
	for _, address := range []**net.TCPAddr{&m.health, &m.metrics, &m.webhook} {
		if *address, err = b.reservePort(); err != nil {
			return nil, err
		}
	}
	if m.relay, err = startRelay(server.Host); err != nil {
		return nil, err
	}
	b.onStop(m.close)
	return m, nil
}

func (b *Bed) servingFlags(m *Manager) []string {
	return []string{
		"--health-addr=" + m.health.String(),
		"--diagnostics-address=" + m.metrics.String(),
		"--insecure-diagnostics=true",
		"--webhook-host=" + loopback,
		"--webhook-port=" + strconv.Itoa(m.webhook.Port),
		"--webhook-cert-dir=" + b.webhooks.LocalServingCertDir,
	}
}
