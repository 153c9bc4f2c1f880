//go:build promises

package promises

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// One space comes before a flag's type, and several before its description. A boolean has no type.
	flagLine    = regexp.MustCompile(`(?m)^ {2}(?:(-\w), | {4})(--[\w-]+)(?: ([^\s\[]+))?`)
	gateLine    = regexp.MustCompile(`(?m)^\s+(\w+)=true\|false`)
	commandList = regexp.MustCompile(`(?m)^[\w ]*Commands:\n(?:  .+\n)+`)
	listedName  = regexp.MustCompile(`(?m)^ {2}(\S+)`)
)

// addFlags leaves out the defaults, which may change.
func (o offers) addFlags(command, help string) {
	for _, match := range flagLine.FindAllStringSubmatch(help, -1) {
		short, long, kind := match[1], match[2], match[3]
		o[strings.TrimSpace(command+" "+long+" "+kind)] = true
		if short != "" {
			o[command+" "+short+" for "+long] = true
		}
	}
}

func TestManagerFlags(t *testing.T) {
	flagsOf := func(t *testing.T, manager string) offers {
		help, flags := output(t, "", manager, "--help"), offers{}
		flags.addFlags("manager", help)
		for _, gate := range gateLine.FindAllStringSubmatch(help, -1) {
			flags["feature gate "+gate[1]] = true
		}
		return flags
	}
	forEachRelease(t, func(t *testing.T, c comparison) {
		must(t, flagsOf(t, built(t, c.released.Candor)).keptBy(flagsOf(t, built(t, c.current.Candor))))
	})
}

// addCommand adds a command of the plugin, with its flags and all the commands below it.
func (o offers) addCommand(t *testing.T, plugin string, words ...string) offers {
	command := strings.Join(append([]string{"kubectl candor"}, words...), " ")
	help := output(t, "", plugin, slices.Concat(words, []string{"--help"})...)
	o[command] = true
	o.addFlags(command, help)
	for _, name := range listedName.FindAllStringSubmatch(strings.Join(commandList.FindAllString(help, -1), ""), -1) {
		o.addCommand(t, plugin, slices.Concat(words, name[1:])...)
	}
	return o
}

func TestPluginCommandsAndFlags(t *testing.T) {
	forEachRelease(t, func(t *testing.T, c comparison) {
		released := offers{}.addCommand(t, built(t, c.released.Plugin))
		if !released["kubectl candor why --watch"] {
			t.Fatalf("the release's help was misread as %v", released)
		}
		must(t, released.keptBy(offers{}.addCommand(t, built(t, c.current.Plugin))))
	})
}

func TestMakeTargets(t *testing.T) {
	targetsIn := func(t *testing.T, dir string) offers {
		targets := offers{}
		for _, name := range listedName.FindAllStringSubmatch(output(t, dir, "make", "help"), -1) {
			targets["make "+name[1]] = true
		}
		return targets
	}
	forEachRelease(t, func(t *testing.T, c comparison) {
		must(t, targetsIn(t, c.released.Root).keptBy(targetsIn(t, c.current.Root)))
	})
}
