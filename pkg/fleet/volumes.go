package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/capo-candor/candor/pkg/cloud"
)

// Up to this many volumes are looked up by name, which spares Cinder a list of all.
const fewVolumes = 3

type awaitedVolumes struct {
	volumes    []cloud.Volume
	since      time.Time
	connection *cloud.Connection
}

// AwaitVolumes wakes the key, once, when one of the volumes changes its status or goes.
// It is only a hint: the caller looks for itself, and has a timer of its own.
func (f *Fleet) AwaitVolumes(key Key, connection *cloud.Connection, volumes []cloud.Volume) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := f.watcherFor(key, connection)
	awaited := awaitedVolumes{volumes, time.Now(), connection}
	if before, waiting := w.volumes[key]; waiting && !allFailed(before.volumes) {
		awaited.since = before.since
	}
	if allFailed(volumes) {
		// Only a person changes these, so they get the pace of what has been changing for long.
		awaited.since = time.Now().Add(-pausesInAge * f.options.Interval)
	}
	w.volumes[key] = awaited
	w.reschedule()
}

func allFailed(volumes []cloud.Volume) bool {
	return !slices.ContainsFunc(volumes, func(volume cloud.Volume) bool { return volume.Status != "error" })
}

// StillAwaitsVolumes reports whether the key's volumes are watched, and have not changed since AwaitVolumes.
func (f *Fleet) StillAwaitsVolumes(key Key) (awaits bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if connection := f.connectionOf[key]; connection != nil {
		_, awaits = f.watchers[connection.Route()].volumes[key]
	}
	return awaits
}

// scheduleVolumes lists with the credentials of the latest wait.
func (w *watcher) scheduleVolumes(ctx context.Context) time.Duration {
	var latest awaitedVolumes
	for _, awaited := range w.volumes {
		if awaited.since.After(latest.since) {
			latest = awaited
		}
	}
	if w.volumePolls.running || latest.connection == nil {
		return w.fleet.options.Interval
	}
	if left := time.Until(w.volumePolls.ended.Add(w.pause(w.volumePolls, latest.since))); left > 0 {
		return left
	}
	w.start(&w.volumePolls, func() bool {
		w.pollVolumes(ctx, latest.connection)
		return true
	})
	return w.fleet.options.Interval
}

func (w *watcher) pollVolumes(ctx context.Context, connection *cloud.Connection) {
	w.fleet.mu.Lock()
	asked, unseen := map[Key][]cloud.Volume{}, map[string]string{}
	for key, awaited := range w.volumes {
		asked[key] = awaited.volumes
		for _, volume := range awaited.volumes {
			unseen[volume.ID] = volume.Name
		}
	}
	w.fleet.mu.Unlock()

	statuses, err := volumeStatuses(ctx, connection, unseen)

	w.fleet.mu.Lock()
	defer w.fleet.mu.Unlock()
	for key, volumes := range asked {
		for _, volume := range volumes {
			// After an error each object asks for itself, reports it and backs off.
			if err != nil || statuses[volume.ID] != volume.Status {
				delete(w.volumes, key)
				w.fleet.wake(key)
				break
			}
		}
	}
}

func volumeStatuses(ctx context.Context, connection *cloud.Connection, unseen map[string]string) (map[string]string, error) {
	statuses := map[string]string{}
	visit := func(page []cloud.Volume) bool {
		for _, volume := range page {
			if _, awaited := unseen[volume.ID]; awaited {
				statuses[volume.ID] = volume.Status
			}
			delete(unseen, volume.ID)
		}
		return len(unseen) > 0
	}
	if len(unseen) > fewVolumes {
		return statuses, connection.EachVolumePage(ctx, visit)
	}
	for _, name := range unseen {
		named, err := connection.VolumesNamed(ctx, name)
		if err != nil {
			return nil, err
		}
		visit(named)
	}
	return statuses, nil
}
