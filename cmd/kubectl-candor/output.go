package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"
)

const (
	textFormat         = "text"
	jsonFormat         = "json"
	yamlFormat         = "yaml"
	statusReasonFormat = "status-reason"
)

// format is the value of --output.
type format struct {
	name    string
	allowed []string
}

func addFormat(cmd *cobra.Command, more ...string) *format {
	f := &format{name: textFormat, allowed: append([]string{textFormat, jsonFormat, yamlFormat}, more...)}
	cmd.Flags().VarP(f, "output", "o", "Output format: "+strings.Join(f.allowed, ", "))
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(f.allowed, cobra.ShellCompDirectiveNoFileComp)))
	return f
}

func (f *format) String() string { return f.name }
func (f *format) Type() string   { return "format" }

func (f *format) Set(name string) error {
	if !slices.Contains(f.allowed, name) {
		return fmt.Errorf("the formats are %s", strings.Join(f.allowed, ", "))
	}
	f.name = name
	return nil
}

// encode writes a report as JSON or YAML, in a form that can be repeated in one stream.
func encode[Report any](f *format, report Report) (string, error) {
	if f.name == yamlFormat {
		encoded, err := yaml.Marshal(report)
		return "---\n" + string(encoded), err
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(report)
	return out.String(), err
}
