package cloud

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/capo-candor/candor/api"
)

func numbered(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

// The cap is on all that is allocated, which bounds the peak whenever the collector runs.
func TestBadSecretsAreRefusedWithinACapOnMemory(t *testing.T) {
	const memoryCap = 64 << 20
	anchor := "big: &a " + strings.Repeat("x", 200_000) + "\n"
	for name, c := range map[string]struct{ content, want string }{
		"one key on 6,000 lines":     {strings.Repeat("a: 1\n", 6000), "its clouds are none"},
		"the same inside the entry":  {"clouds:\n openstack:\n" + strings.Repeat("  a: 1\n", 6000), "auth.auth_url is missing"},
		"20,000 aliases of 200 KB":   {anchor + "all: [" + strings.Repeat("*a,", 20_000) + "]\n", "its aliases expand"},
		"the same, spaced out":       {anchor + "all:\n" + strings.Repeat("- *a\n", 20_000), "the limit is 256 KiB"},
		"aliases of aliases":         {"l0: &l0 x\n" + numbered(12, "l%[2]d: &l%[2]d ["+strings.Repeat("*l%[1]d,", 9)+"]\n"), "its aliases expand"},
		"an anchor within itself":    {"clouds: &a {openstack: *a}\n", "more than 32 levels"},
		"deep brackets":              {strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "more than 32 levels"},
		"brackets that never close":  {strings.Repeat("[", 250_000), "exceeded max depth"},
		"20,000 keys":                {numbered(20_000, "k%[1]d: 1\n"), "more than 2000 keys"},
		"as many values as will fit": {"{" + strings.Repeat("a,", 131_000) + "}", "more than 100000 values"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, why := parse(c.content, "")
			runtime.ReadMemStats(&after)
			if why == nil || why.Reason != api.CredentialsInvalidReason || !strings.Contains(why.Message, c.want) {
				t.Errorf("got %v, want %q", why, c.want)
			}
			if used := after.TotalAlloc - before.TotalAlloc; used > memoryCap {
				t.Errorf("allocated %d MiB", used>>20)
			} else {
				t.Logf("allocated %d MiB", used>>20)
			}
		})
	}
}

func TestWhatStockReadsIsRead(t *testing.T) {
	want, _ := parse(horizon, "")
	entry := horizon[strings.Index(horizon, "    auth:"):]
	for name, content := range map[string]string{
		"the last of two passwords": edited("      password:", "      password: old\n      password:"),
		"the last of two entries":   edited("clouds:\n", "clouds:\n  openstack: {auth: {token: old}}\n"),
		"capitals in keys":          strings.NewReplacer("clouds:", "Clouds:", "auth_url", "AUTH_URL").Replace(horizon),
		"a merged entry":            "base: &base\n" + entry + "clouds: {openstack: {<<: *base}}\n",
		"two merges":                "a: &a {region_name: old}\nb: &b\n" + entry + "c: &c {verify: true}\nclouds: {openstack: {<<: *a, <<: *b, <<: [*c]}}\n",
		"500 clouds":                horizon + numbered(500, "  cloud%[1]d:\n"+entry),
		"a trust beside a project":  edited("      project_id", "      trust_id: 77\n      project_id"),
	} {
		if got, why := parse(content, ""); why != nil || got.fingerprint != want.fingerprint || got.region != "RegionOne" {
			t.Errorf("%s: not the same credentials: %v", name, why)
		}
	}
}
