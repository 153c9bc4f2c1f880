package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/capo-candor/candor/test/faults"
)

// figure is one measurement. The zero value was not measured.
type figure struct {
	value    float64
	measured bool
	// capped says that the wait was given up, so the true value is greater.
	capped bool
}

func exactly[N int | float64](value N) figure { return figure{value: float64(value), measured: true} }

func (f figure) times(factor float64) figure {
	f.value *= factor
	return f
}

func (f figure) format(unit string) string {
	if !f.measured {
		return "-"
	}
	text := strings.TrimSuffix(fmt.Sprintf("%.1f", f.value), ".0")
	if f.value < 10 && f.value != math.Trunc(f.value) {
		text = fmt.Sprintf("%.2f", f.value)
	}
	if f.capped {
		text = "more than " + text
	}
	return strings.TrimSpace(text + " " + unit)
}

// figures are one provider's, by name.
type figures map[string]figure

type verdict string

const (
	met       verdict = "met"
	missed    verdict = "MISSED"
	undecided verdict = "not measured"
	noTarget  verdict = ""
)

// atMost judges a figure against a limit, either of which may be a lower bound.
func atMost(f, limit figure) verdict {
	switch within := f.value <= limit.value; {
	case !f.measured || !limit.measured:
		return undecided
	case within && !f.capped:
		return met
	case !within && !limit.capped:
		return missed
	}
	return undecided
}

type row struct {
	measure, candor, stock, target string
	verdict                        verdict
}

// pair shows the figures of one name side by side.
type pair struct{ candor, stock figures }

func (p pair) row(name, measure, unit string) row {
	return row{measure: measure, candor: p.candor[name].format(unit), stock: p.stock[name].format(unit)}
}

func (p pair) limited(name, measure, unit string, limit float64) row {
	r := p.row(name, measure, unit)
	r.target, r.verdict = "at most "+exactly(limit).format(unit), atMost(p.candor[name], exactly(limit))
	return r
}

func (p pair) relative(name, measure, unit string, factor float64) row {
	r := p.row(name, measure, unit)
	r.target, r.verdict = fmt.Sprintf("at most %g times stock's", factor), atMost(p.candor[name], p.stock[name].times(factor))
	return r
}

// comparedWith judges a time against another of Candor's own.
func (p pair) comparedWith(name, other, measure string, factor float64) row {
	r := p.row(name, measure, "s")
	r.target, r.verdict = fmt.Sprintf("at most %g times %s", factor, other), atMost(p.candor[name], p.candor[other].times(factor))
	return r
}

// report serializes the output of experiments that run at once.
type report struct {
	mu  sync.Mutex
	out io.Writer
}

func (r *report) say(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, _ = fmt.Fprintf(r.out, format, args...) // Nobody is left to tell.
}

func (r *report) progress(format string, args ...any) {
	r.say("%s  %s\n", time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

func (r *report) finished(rows []row) {
	for _, row := range rows {
		line := fmt.Sprintf("  %s: Candor %s, stock %s", row.measure, row.candor, row.stock)
		if row.verdict != noTarget {
			line += fmt.Sprintf(" (%s: %s)", row.target, row.verdict)
		}
		r.progress("%s", line)
	}
}

// table is Markdown, so that it can go into the docs as it is.
func (r *report) table(rows [][]row) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	header := []row{{"Measure", "Candor", "Stock", "Target", "Result"}, {"---", "---", "---", "---", "---"}}
	for _, row := range append(header, slices.Concat(rows...)...) {
		_, _ = fmt.Fprintf(columns, "| %s\t| %s\t| %s\t| %s\t| %s\t|\n", row.measure, row.candor, row.stock, row.target, row.verdict)
	}
	_ = columns.Flush() // A strings.Builder does not fail.
	r.say("\n%s", text.String())
}

var idInPath = regexp.MustCompile(`[0-9a-f-]{32,36}`)

// breakdown counts requests by kind, the commonest first.
func breakdown(requests faults.Requests) string {
	counts := map[string]int{}
	for _, r := range requests {
		counts[fmt.Sprintf("%s %s %s -> %d", r.Service, r.Method, idInPath.ReplaceAllString(r.Path, "{id}"), r.Status)]++
	}
	return tally(counts)
}

func tally(counts map[string]int) string {
	var text strings.Builder
	for _, kind := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) }) {
		fmt.Fprintf(&text, "\n%16d  %s", counts[kind], kind)
	}
	return text.String()
}

// p99 is the smallest delay that 99% do not exceed, in seconds.
func p99(delays []figure) figure {
	if len(delays) == 0 {
		return figure{}
	}
	sorted := slices.SortedFunc(slices.Values(delays), func(a, b figure) int { return cmp.Compare(a.value, b.value) })
	rank := (len(sorted)*99 + 99) / 100
	result := sorted[rank-1]
	result.capped = slices.ContainsFunc(sorted[:rank], func(f figure) bool { return f.capped })
	return result
}

// delay is the time from one event to another, or until now if that has not happened.
func delay(from, to time.Time) figure {
	if to.IsZero() {
		return figure{value: time.Since(from).Seconds(), measured: true, capped: true}
	}
	return exactly(to.Sub(from).Seconds())
}
