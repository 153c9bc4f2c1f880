package manager

import (
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

func parsed(t *testing.T, args ...string) *Flags {
	set := pflag.NewFlagSet("manager", pflag.ContinueOnError)
	flags := BindFlags(set)
	if err := set.Parse(args); err != nil {
		t.Fatal(err)
	}
	return flags
}

func TestValuesThatWouldStallAreRefusedByName(t *testing.T) {
	if err := parsed(t).validate(); err != nil {
		t.Errorf("the defaults are refused: %v", err)
	}
	err := parsed(t, "--cloud-qps=0", "--cloud_poll_interval=-1s", "stray").validate()
	for _, want := range []string{"--cloud-qps must be greater than 0, not 0", "--cloud-poll-interval must be greater than 0, not -1s", `"stray"`} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestStocksVolumeTimeoutIsTheFlagsDefault(t *testing.T) {
	t.Setenv("CLUSTER_API_OPENSTACK_INSTANCE_CREATE_TIMEOUT", "20")
	if got := parsed(t).own.VolumeOverdueAfter; got != 20*time.Minute {
		t.Errorf("from the variable: %s", got)
	}
	if got := parsed(t, "--volume-overdue-after=1m").own.VolumeOverdueAfter; got != time.Minute {
		t.Errorf("from the flag: %s", got)
	}
}
