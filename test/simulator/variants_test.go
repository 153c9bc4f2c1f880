package simulator_test

import (
	"testing"
	"time"

	"github.com/capo-candor/candor/test/simulator"
)

// The lab cannot stage these clouds. Their answers come from the services' source.

func TestNeutronWithoutRouters(t *testing.T) {
	withSettings(t, simulator.Settings{MissingExtensions: []string{"router"}}, func(s *script, _ *simulator.Project) {
		for _, request := range []string{"GET network routers", "GET network floatingips", "POST network floatingips {}", "DELETE network routers/$nope"} {
			s.want(request, 404, neutronError("HTTPNotFound", "The resource could not be found."))
		}
		s.want("GET network extensions/router", 404, neutronError("ExtensionNotFound", "Extension with alias router does not exist"))
	})
}

func TestOVN(t *testing.T) {
	withSettings(t, simulator.Settings{BalancerProviders: []string{simulator.OVN}}, func(s *script, _ *simulator.Project) {
		lacks := func(request, what string) {
			s.want(request, 501, `{"faultcode": "Server", "faultstring": "Provider 'ovn' does not support a requested option: `+what+`"}`)
		}
		create := func(path, key, members string) string {
			return `POST load-balancer lbaas/` + path + ` {"` + key + `": {` + members + `}}`
		}
		s.newBalancer("lb", "")
		s.want("GET network ports/$vip", 200, `{"port": {"name": "ovn-lb-vip-$lb", "device_owner": "ovn-lb:vip", "device_id": "lb-$lb"}}`)

		s.want(create("listeners", "listener", `"loadbalancer_id": "$lb", "protocol": "TCP", "protocol_port": 6443`), 201, `{"listener": {"id": "=listener"}}`)
		lacks(`PUT load-balancer lbaas/listeners/$listener {"listener": {"allowed_cidrs": ["10.0.0.0/8"]}}`, "* allowed_cidrs option")
		const pool = `"listener_id": "$listener", "protocol": "TCP", "lb_algorithm": `
		lacks(create("pools", "pool", pool+`"ROUND_ROBIN"`), "* ROUND_ROBIN algorithm")
		s.want(create("pools", "pool", pool+`"SOURCE_IP_PORT"`), 201, `{"pool": {"id": "=pool"}}`)
		lacks(create("healthmonitors", "healthmonitor", `"pool_id": "$pool", "type": "HTTP"`), "* HTTP health monitor type. *")
		s.want(create("healthmonitors", "healthmonitor", `"pool_id": "$pool", "type": "TCP"`), 201, "")
		lacks(create("pools/$pool/members", "member", `"address": "192.0.2.5", "protocol_port": 6443`), "Subnet is required, *")
		s.want(create("pools/$pool/members", "member", `"address": "10.6.0.50", "protocol_port": 6443`), 201, "")

		s.want("GET network ports?device_owner=ovn-lb-hm:distributed", 200, `{"ports": [{"name": "ovn-lb-hm-$subnet", "device_id": "ovn-lb-hm-$subnet"}]}`)
		s.want("DELETE load-balancer lbaas/loadbalancers/$lb?cascade=true", 204, "")
		s.want("GET network ports", 200, `{"ports": []}`)
	})
}

func TestStuckBalancerFinishesWhenReleased(t *testing.T) {
	withSettings(t, simulator.Settings{}, func(s *script, p *simulator.Project) {
		const rename = `PUT load-balancer lbaas/loadbalancers/$lb {"loadbalancer": {"name": "new"}}`
		s.newBalancer("lb", "")
		p.Configure(func(s *simulator.Settings) { s.StuckBalancers = true })
		s.want(rename, 200, "")
		time.Sleep(30 * time.Minute)
		s.want(rename, 409, octaviaError("Load Balancer $lb is immutable and cannot be updated."))
		s.want("DELETE load-balancer lbaas/loadbalancers/$lb", 409, octaviaError("Invalid state PENDING_UPDATE of loadbalancer resource $lb"))
		p.Configure(func(s *simulator.Settings) { s.StuckBalancers = false })
		s.want(rename, 200, "")
	})
}

func TestCellThatIsDown(t *testing.T) {
	withSettings(t, simulator.Settings{CellTimeout: 20 * time.Second}, func(s *script, p *simulator.Project) {
		s.newServer("lost", "", "ACTIVE")
		s.newServer("vm", "", "ACTIVE")
		p.SetCellDown(s.vars["lost"])

		s.want("GET compute servers/detail", 200, `{"servers": [{"id": "$vm"}]}`)
		s.want("GET compute@2.69 servers/detail?limit=10", 200, `{"servers": [{"id": "$vm"}]}`)
		s.want("GET compute@2.69 servers/detail", 200, `{"servers": [{"id": "$lost", "status": "UNKNOWN", "name": "-", "tenant_id": "$project"}, {"id": "$vm"}]}`)
		s.want("GET compute@2.69 servers/$lost", 200, `{"server": {"status": "UNKNOWN", "name": "-", "OS-EXT-STS:power_state": 0}}`)
		s.want("DELETE compute@2.69 servers/$lost", 500, fault("computeFault", "Unexpected API Error. *"))
		start := time.Now()
		s.want("GET compute servers/$lost", 500, fault("computeFault", "Unexpected API Error. *"))
		if waited := time.Since(start); waited != 20*time.Second {
			s.t.Errorf("the GET took %s", waited)
		}

		p.SetCellDown()
		s.want("GET compute servers/$lost", 200, status("server", "ACTIVE"))
	})
}
