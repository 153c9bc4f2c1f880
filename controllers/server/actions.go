package server

import (
	"context"
	"fmt"
	"slices"

	ipamv1 "sigs.k8s.io/cluster-api/api/ipam/v1beta2"

	"github.com/capo-candor/candor/controllers/server/plan"
	"github.com/capo-candor/candor/pkg/cloud"
)

// held is what one action leaves for another, and the plan has no use for.
type held struct {
	cloud     *cloud.Connection
	leaveLane func()
	userData  []byte
	claim     *ipamv1.IPAddressClaim
}

// carryOut makes an action's requests, and puts what they find into the facts. It decides nothing.
func (s *subject) carryOut(ctx context.Context, action plan.Action) error {
	switch a := action.(type) {
	// Kubernetes.
	case plan.SaveRecord, plan.BeginBuild:
		return s.saveRecord(ctx)
	case plan.ReadNamesakes:
		return s.readNamesakes(ctx)
	case plan.ReadOptIn:
		s.facts.OptIn = s.owners.optIn(ctx, s.Client, s.server, s.controller.retryFailedBuilds)
		return nil
	case plan.WarnLeftBehind:
		s.warnLeftBehind(ctx, a)
		return nil

	// Turns.
	case plan.AwaitRetryTurn:
		return s.awaitRetryTurn()
	case plan.AskForRebuildTurn:
		s.askForRebuildTurn(a)
		return nil
	case plan.AskForVolumeTurn:
		s.askForVolumeTurn(a)
		return nil

	// The project and the spec.
	case plan.Connect:
		return s.connect(ctx, a)
	case plan.FindNetwork:
		return s.findNetwork(ctx)
	case plan.ProveLocation:
		return s.proveLocation(ctx)
	case plan.ResolveSpec:
		return s.resolveSpec(ctx)

	// Servers.
	case plan.FindServers:
		return s.findServers(ctx, a)
	case plan.ReadServer:
		return s.readServer(ctx, a)
	case plan.ReadServerAfresh:
		return s.readServerAfresh(ctx, a)
	case plan.CreateServer:
		return s.createServer(ctx, a)
	case plan.DeleteServer:
		return s.deleteServer(ctx, a)
	case plan.WatchServerGo:
		s.controller.fleet.Deleting(s.Key)
		return nil

	// Ports and trunks.
	case plan.FindPorts:
		return s.findPorts(ctx, a)
	case plan.ReadAttachedPorts:
		return s.readAttachedPorts(ctx, a)
	case plan.CreatePort:
		return s.createPort(ctx, a)
	case plan.SetTags:
		return s.held.cloud.SetTags(ctx, string(a.Kind), a.ID, a.Tags)
	case plan.DeletePort:
		return s.deletePort(ctx, a)
	case plan.ReadTrunk:
		return s.readTrunk(ctx, a)
	case plan.CreateTrunk:
		return s.createTrunk(ctx, a)
	case plan.DeleteTrunk:
		return s.deleteTrunk(ctx, a)

	// Volumes and their reservations.
	case plan.FindVolumes:
		return s.findVolumes(ctx, a)
	case plan.ReadVolumeFault:
		put(&s.facts.VolumeFaults, a.ID, s.held.cloud.VolumeFault(ctx, a.ID))
		return nil
	case plan.ReadAttachedVolumes:
		return s.readAttachedVolumes(ctx, a)
	case plan.CreateVolume:
		return s.createVolume(ctx, a)
	case plan.DeleteVolume:
		return s.deleteVolume(ctx, a)
	case plan.WatchVolumes:
		s.controller.fleet.AwaitVolumes(s.Key, s.held.cloud, a.Volumes)
		return nil
	case plan.FindReservations:
		return s.findReservations(ctx, a)
	case plan.DeleteReservation:
		return s.held.cloud.DeleteAttachment(ctx, a.ID)

	// The pool's address.
	case plan.ReadAddressClaim:
		return s.readAddressClaim(ctx, s.Client)
	case plan.ReadAddressClaimAfresh:
		return s.readAddressClaim(ctx, s.Live)
	case plan.CreateAddressClaim:
		return s.createAddressClaim(ctx)
	case plan.ReleaseAddressClaim:
		return s.releaseAddressClaim(ctx, a)
	case plan.ReadFloatingIP:
		return s.readFloatingIP(ctx, a)
	case plan.ReadFloatingIPPort:
		return s.readFloatingIPPort(ctx, a)
	case plan.AttachFloatingIP:
		return s.attachFloatingIP(ctx, a)

	default:
		panic(fmt.Sprintf("carryOut has no case for %T", action))
	}
}

// withMissing adds to a list those of the IDs that it lacks and that exist.
func withMissing[T any](ctx context.Context, list []T, ids []string, idOf func(T) string, get func(context.Context, string) (*T, error)) ([]T, error) {
	for _, id := range ids {
		if slices.ContainsFunc(list, func(item T) bool { return idOf(item) == id }) {
			continue
		}
		item, err := get(ctx, id)
		if err != nil {
			return list, err
		}
		if item != nil {
			list = append(list, *item)
		}
	}
	return list, nil
}

// put makes the map if need be. Most reconciles need none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
