package main

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/yaml"

	"github.com/capo-candor/candor/cmd/kubectl-candor/internal/screen"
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

// write prints a report as JSON or YAML, in a form that can be repeated in one stream, and in any other format as text words it.
func (f *format) write(cmd *cobra.Command, report any, text func(screen.Screen) string) error {
	out := cmd.OutOrStdout()
	switch f.name {
	case jsonFormat:
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	case yamlFormat:
		encoded, err := yaml.Marshal(report)
		if err == nil {
			_, err = fmt.Fprintf(out, "---\n%s", encoded)
		}
		return err
	default:
		_, err := io.WriteString(out, text(screen.For(out)))
		return err
	}
}
