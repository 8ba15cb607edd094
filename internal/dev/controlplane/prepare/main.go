// Command prepare builds the control plane ahead of the tests, so that the
// first build does not count against go test's time-out.
package main

import (
	"context"
	"log"
	"os"

	"github.com/nsinformer/nsinformer/internal/dev/controlplane"
)

func main() {
	if err := controlplane.Prepare(context.Background(), os.Stderr); err != nil {
		log.Fatal(err)
	}
}
