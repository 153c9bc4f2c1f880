package lives

import "time"

// cloudTroubles are the cloud's own doing. Each ends after a while.
var cloudTroubles = []episode{
	{func(a *author) bool { return len(a.machines) > 0 || a.hasBastion() }, func(a *author) {
		a.then("Nova's cell is down", func(r *run) {
			var servers []string
			for _, server := range r.knobs.Snapshot().Servers {
				servers = append(servers, server.ID)
			}
			r.knobs.SetCellDown(servers...)
		})
		a.then("the cell is up", func(r *run) { r.knobs.SetCellDown() })
	}},
	{(*author).hasBalancer, func(a *author) {
		pool := label("pool", a.listenerName())
		a.then("the load balancer's pool is in ERROR", func(r *run) { r.must(r.knobs.SetPoolStatus(r.id(pool), "ERROR")) })
		a.then("the pool recovers", func(r *run) { r.must(r.knobs.SetPoolStatus(r.id(pool), "ACTIVE")) })
	}},
	{func(a *author) bool { return a.hasBalancer() && a.hasRules() }, editWhileBalancerIs("PENDING_UPDATE")},
	{func(a *author) bool { return a.hasBalancer() && a.hasRules() }, editWhileBalancerIs("ERROR")},
}

// stocksWaitForOctavia is how long one of stock's reconciles waits for a load balancer, at most.
const stocksWaitForOctavia = 7 * time.Minute

func editWhileBalancerIs(status string) func(*author) {
	return func(a *author) {
		a.then("the load balancer sticks in "+status, func(r *run) { r.must(r.knobs.SetLoadBalancerStatus(r.id(balancer), status)) })
		a.removeRule()
		a.steps[len(a.steps)-1].pause = stocksWaitForOctavia
		a.then("the load balancer recovers", func(r *run) { r.must(r.knobs.SetLoadBalancerStatus(r.id(balancer), "ACTIVE")) })
	}
}
