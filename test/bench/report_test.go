package main

import (
	"strings"
	"testing"
)

func moreThan(value float64) figure { return figure{value: value, measured: true, capped: true} }

func TestVerdictClaimsNoMoreThanWasMeasured(t *testing.T) {
	for name, tc := range map[string]struct {
		got, limit figure
		want       verdict
	}{
		"at the limit":               {exactly(5), exactly(5), met},
		"above it":                   {exactly(6), exactly(5), missed},
		"not measured":               {figure{}, exactly(5), undecided},
		"without stock's figure":     {exactly(0), figure{}, undecided},
		"given up early":             {moreThan(4), exactly(5), undecided},
		"given up late":              {moreThan(6), exactly(5), missed},
		"below stock's capped limit": {exactly(4), moreThan(5), met},
		"above stock's capped limit": {exactly(6), moreThan(5), undecided},
	} {
		if got := atMost(tc.got, tc.limit); got != tc.want {
			t.Errorf("%s: %q, want %q", name, got, tc.want)
		}
	}
}

func TestP99(t *testing.T) {
	var delays []figure
	for i := 100; i > 0; i-- {
		delays = append(delays, exactly(i))
	}
	if got := p99(delays); got != exactly(99) {
		t.Errorf("of 100: %+v", got)
	}
	if got := p99(delays[:50]); got != exactly(100) {
		t.Errorf("of 50: %+v", got)
	}
	if got := p99([]figure{moreThan(1), exactly(2)}); got != moreThan(2) {
		t.Errorf("with a wait that was given up: %+v", got)
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for arg, want := range map[string]string{
		"--rows=nope":             `"nope"`,
		"--quota-machines=0":      "at least 2",
		"--scale-machines=100,10": "must rise",
		"--scale-machines=10,10":  "must rise",
		"requests":                "not a flag",
	} {
		if _, err := parseFlags([]string{arg}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want an error with %s", arg, err, want)
		}
	}
}
