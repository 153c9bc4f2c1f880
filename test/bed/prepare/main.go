// Command prepare fetches and builds what the test bed runs, so that this time does not count against a test's limit.
package main

import (
	"context"
	"fmt"
	"os"

	"github.com/capo-candor/candor/test/bed"
)

func main() {
	if err := prepare(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func prepare(ctx context.Context) error {
	builder, err := bed.NewBuilder(os.Stdout)
	if err != nil {
		return err
	}
	for _, build := range []func(context.Context) (string, error){
		builder.Kubernetes, builder.CAPI, builder.ORC, builder.Stock, builder.Candor, builder.Plugin,
	} {
		if _, err := build(ctx); err != nil {
			return err
		}
	}
	return nil
}
